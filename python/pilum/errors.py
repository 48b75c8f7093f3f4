"""What Pilum raises. A message names the cause, the column or file, and the row if there is one."""


class PilumError(Exception):
    """The base of all Pilum's errors, and itself a failure of I/O or a lack of memory."""


class InvalidInput(PilumError, ValueError):
    """A bad argument, option, query or input file. Nothing was changed."""


class NotFound(PilumError):
    """There is no such dataset, version, index or file."""


class CommitConflict(PilumError):
    """Another writer's commit rules this one out. Nothing was changed."""


class CommitUnknown(PilumError):
    """The commit may or may not have landed. Look at the latest version before trying again."""


class Corrupt(PilumError):
    """Stored bytes fail their checksum or make no sense."""
