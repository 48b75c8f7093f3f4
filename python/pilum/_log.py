"""The loggers under `pilum`, to which the engine and the package report."""

import atexit
import logging
import os
import threading
import time

_LONGEST_EXIT_DELAY = 1.0  # seconds

_SILENT = logging.NullHandler()
logging.getLogger("pilum").addHandler(_SILENT)

# A topic of the engine, or "executor", names each.
_LOGGERS = {
    topic: logging.getLogger(f"pilum.{topic}")
    for topic in ("build", "commit", "executor", "maintain", "store")
}
_writing_threads: set[int] = set()
_exiting_thread: int | None = None


def lowest_level(topic: str) -> int:
    """Records below this level need not be made."""
    logger = _LOGGERS[topic]
    return max(logger.getEffectiveLevel(), logger.manager.disable + 1)


def write(topic: str, level: int, message: str) -> None:
    """Logs a printable line. A handler's error is reported as `logging` does, and not raised."""
    thread = threading.get_ident()
    if thread in _writing_threads:
        return  # a handler has called Pilum, and would be called again without end
    try:
        _writing_threads.add(thread)
        if _exiting_thread in (None, thread):
            _LOGGERS[topic].log(level, message)
    except Exception:
        _SILENT.handleError(logging.makeLogRecord({"msg": message}))
    finally:
        _writing_threads.discard(thread)


@atexit.register
def _silence_other_threads() -> None:
    """Python aborts if it finalizes while a daemon thread is writing to stderr."""
    global _exiting_thread
    _exiting_thread = threading.get_ident()
    deadline = time.monotonic() + _LONGEST_EXIT_DELAY
    while _writing_threads and time.monotonic() < deadline:
        time.sleep(0.001)


def _forget_other_threads() -> None:
    _writing_threads.intersection_update({threading.get_ident()})


os.register_at_fork(after_in_child=_forget_other_threads)
