"""Runs a command's work on an engine, with progress, until it ends or a signal comes."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, closing, contextmanager
from typing import TypeVar

from omp_lsp.cli.progress import Meter
from omp_lsp.engine import Engine
from omp_lsp.model import Control

T = TypeVar("T")

_TICK = 0.1
_GRACE = 2.0
"""Seconds that cancelled work has to unwind before the engine is closed under it."""


def with_engine(work: Callable[[Engine, Control], T], color: str) -> T:
    """The work has its own thread, so no signal breaks into a write or into the clean-up."""
    result: Future[T] = Future()
    meter = Meter(color)
    control = Control(on_progress=meter.update)

    def attempt(engine: Engine) -> None:
        try:
            result.set_result(work(engine, control))
        except BaseException as error:
            result.set_exception(error)

    received: list[int] = []
    with _handling_signals(received.append), closing(meter), Engine() as engine:
        worker = threading.Thread(target=attempt, args=(engine,), daemon=True)
        worker.start()
        while worker.is_alive() and not received:
            meter.tick()
            worker.join(_TICK)
        if received:
            control.cancel.set()
            worker.join(_GRACE)
    if received:
        raise SystemExit(128 + received[0])
    return result.result()


def exiting_on_signals() -> AbstractContextManager[None]:
    """A signal unwinds the block, where by default it would end the process at once."""
    return _handling_signals(lambda number: sys.exit(128 + number))


@contextmanager
def _handling_signals(handle: Callable[[int], None]) -> Iterator[None]:
    before = {}
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) not in (signal.SIG_IGN, None):  # as under nohup
                before[number] = signal.signal(number, lambda number, _: handle(number))
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
