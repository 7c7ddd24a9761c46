"""Python processes that run functions which might abort the interpreter."""

import contextlib
import gc
import logging
import os
import pickle
import select
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, ParamSpec, TypeVar, cast

from omp_lsp.model import Cancelled, UserError
from omp_lsp.toolchain.process import Processes, Runner, TimedOut
from omp_lsp.toolchain.slots import POLL_SECONDS

P = ParamSpec("P")
T = TypeVar("T")
Worker = subprocess.Popen[bytes]

_log = logging.getLogger(__name__)
_START_SECONDS = 0.1
"""About what a new worker costs: how long a cancelled call runs on, and a long call waits."""
_CALLS_PER_WORKER = 2000
"""LLVM's own allocations are never all returned."""
_LONG_CALL_SECONDS = 1
"""After such a call its garbage is collected, or an idle worker would hold it."""
_START = (
    "import sys; sys.path.append(sys.argv[1]);"
    "from omp_lsp.toolchain.workers import serve; serve(sys.argv[2])"
)


def usual_count(jobs: int) -> int:
    """How many workers serve so many jobs. Reading IR takes far less time than making it."""
    return max(1, jobs // 4)


class WorkerDied(UserError):
    pass


class Workers:
    def __init__(self, processes: Processes, preload: str) -> None:
        self._processes = processes
        self._preload = preload
        self._changed = threading.Condition()
        self._idle: list[Worker] = []
        self._calls: dict[Worker, int] = {}

    def warm(self, runner: Runner) -> None:
        """Start one now, so that its imports overlap the first compile if a slot is free."""

        def greet() -> None:
            with contextlib.suppress(Cancelled, UserError):
                self.call(runner, int)

        if not self._calls:
            threading.Thread(target=greet, daemon=True).start()

    def call(
        self, runner: Runner, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return cast(T, self._call(runner, pickle.dumps((function, args, kwargs)), is_long=False))

    def call_long(
        self, runner: Runner, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """For work that may take as long as a compile, and so is worth a worker for each job."""
        return cast(T, self._call(runner, pickle.dumps((function, args, kwargs)), is_long=True))

    def _call(self, runner: Runner, request: bytes, is_long: bool) -> object:
        with runner.slot():
            try:
                reply = self._ask(runner, request, is_long)
            except WorkerDied:
                _log.warning("the process that reads LLVM IR died and was replaced")
                reply = self._ask(runner, request, is_long)
        succeeded, value = pickle.loads(reply)
        if not succeeded:
            raise value
        return value

    def _ask(self, runner: Runner, request: bytes, is_long: bool) -> bytes:
        worker, reusable = self._take(runner, is_long), False
        try:
            _send(cast(BinaryIO, worker.stdin), request)
            self._await_reply(runner, worker)
            reply: bytes = pickle.load(cast(BinaryIO, worker.stdout))
            reusable = True
        except (OSError, EOFError, pickle.UnpicklingError):
            runner.check()
            raise WorkerDied(
                "the process that reads LLVM IR died and was replaced; "
                "if that happens again, try another clang with `--compiler`"
            ) from None
        finally:
            self._give_back(worker, reusable)
        runner.check()
        return reply

    def _await_reply(self, runner: Runner, worker: Worker) -> None:
        started = time.monotonic()
        poller = select.poll()
        poller.register(cast(BinaryIO, worker.stdout), select.POLLIN)
        while not poller.poll(POLL_SECONDS * 1000):
            waited = time.monotonic() - started
            if waited > _START_SECONDS and runner.control.cancel.is_set():
                raise Cancelled
            if waited > runner.timeout:
                raise TimedOut(
                    f"analyzing the IR took over {runner.timeout:g} s; raise `--timeout`"
                )

    def _take(self, runner: Runner, is_long: bool) -> Worker:
        patience = time.monotonic() + _START_SECONDS
        with self._changed:
            while not self._idle and len(self._calls) >= usual_count(runner.jobs):
                if is_long and time.monotonic() > patience:
                    break  # Each busy worker holds a slot, so there are no more than jobs.
                runner.check()
                self._changed.wait(POLL_SECONDS)
            return self._idle.pop() if self._idle else self._start()

    def _give_back(self, worker: Worker, reusable: bool) -> None:
        with self._changed:
            self._calls[worker] += 1
            if reusable and self._calls[worker] < _CALLS_PER_WORKER:
                self._idle.append(worker)
            else:
                del self._calls[worker]
                self._processes.end(worker)
            self._changed.notify()

    def _start(self) -> Worker:
        package_parent = str(Path(__file__).resolve().parents[2])
        # -P and the working folder keep a project's Python files off the import path.
        worker = self._processes.start(
            [sys.executable, "-P", "-c", _START, package_parent, self._preload],
            {},
            cwd=self._processes.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if os.environ.get("OMP_LSP_DEBUG") else subprocess.DEVNULL,
        )
        self._calls[worker] = 0
        return worker


def _send(stream: BinaryIO, message: bytes) -> None:
    pickle.dump(message, stream)
    stream.flush()


def serve(preload: str) -> None:
    """A worker's main loop. It ends when the parent's end of the pipe closes."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    __import__(preload)
    while True:
        began = time.process_time()
        try:
            _send(replies, _answer(*pickle.loads(pickle.load(sys.stdin.buffer))))
        except (EOFError, pickle.UnpicklingError):
            return
        if time.process_time() - began > _LONG_CALL_SECONDS:
            gc.collect()


def _answer(function: Callable[..., object], args: tuple[Any, ...], named: dict[str, Any]) -> bytes:
    try:
        reply = (True, function(*args, **named))
    except Exception as error:
        reply = (False, error)
    return pickle.dumps(reply)
