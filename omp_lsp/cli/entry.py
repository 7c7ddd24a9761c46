"""Runs one command, and turns every way it can end into an exit status."""

import atexit
import gc
import signal
import sys
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module

from omp_lsp.cli import terminal
from omp_lsp.cli.arguments import parse
from omp_lsp.cli.status import Status
from omp_lsp.toolchain.unexpected import internal_error

_YOUNG_OBJECTS = 200_000
"""More than the imports and an unchanged `check` of some dozen files leave alive."""


def main(argv: Sequence[str] | None = None) -> int:
    try:
        arguments = parse(sys.argv[1:] if argv is None else argv)
        if argv is None:
            collect_less()
        return int(_run(arguments))
    except SystemExit as stop:  # from argparse, which has said why, or after a signal
        terminal.out("")
        return int(stop.code or Status.CLEAN)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except terminal.OutputError as error:
        terminal.say(f"error: could not write the output: {error}")
        return Status.FAILED
    except Exception as error:
        terminal.say(f"omp-lsp: {internal_error(error)}")
        return Status.FAILED


def collect_less() -> None:
    """Looking for cycles among new modules, and again at exit, is a seventh of a short run."""
    gc.set_threshold(_YOUNG_OBJECTS)
    atexit.register(gc.freeze)


def _run(arguments: Namespace) -> int:
    # Each command pays only for its own imports.
    if arguments.command == "serve":
        from omp_lsp.server import serve

        return serve()
    status: int = import_module(f"omp_lsp.cli.{arguments.command}").run(arguments)
    return status
