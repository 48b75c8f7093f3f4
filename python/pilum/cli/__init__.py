"""The `pilum` command."""

import signal
import sys
from typing import NoReturn

INTERRUPTED = 128 + signal.SIGINT


def main() -> NoReturn:
    try:
        # Typer and Rich take a moment to load, and Ctrl-C should be clean then too.
        from pilum.cli.app import run

        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = INTERRUPTED
    if status == INTERRUPTED:
        print("pilum: interrupted", file=sys.stderr)
    sys.exit(status)
