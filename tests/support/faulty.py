"""Stand-ins for what a worker runs, each with a fault that no input is known to cause."""

import os
import signal

from omp_lsp.analysis.data.results import CheckCrash, DataReport
from omp_lsp.ir.bitcode import Unreadable


def dies(*_, **__):
    os.kill(os.getpid(), signal.SIGSEGV)


def raises(*_, **__):
    raise KeyError("planted")


def cannot_read(*_, **__):
    raise Unreadable("planted")


def hangs(*_, **__):
    signal.pause()


def crashes_in_main(*_):
    return DataReport(crashes=(CheckCrash("main", "KeyError: 1", "Traceback: planted"),))
