"""Engine calls on threads, tied to the tasks that wait for them."""

import asyncio
import threading
import traceback
from collections.abc import Callable, Coroutine
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from omp_lsp.model import Cancelled, Control, Progress, Report, UserError
from omp_lsp.toolchain.unexpected import machine_limit

T = TypeVar("T")


@dataclass(slots=True)
class ServerJob:
    title: str
    background: bool = False
    on_provisional: Callable[[Report], None] | None = None
    """Runs on one of the engine's threads."""
    cancel: threading.Event = field(default_factory=threading.Event)
    step: Progress | None = None

    def advance(self, step: Progress) -> None:
        self.step = step


class Display(Protocol):
    def progress(self, job: ServerJob) -> AbstractContextManager[None]: ...

    def log(self, message: str) -> None: ...

    def log_error(self, message: str) -> None: ...


class ServerJobs:
    def __init__(self, display: Display) -> None:
        self.display = display
        # The loop holds its tasks only weakly.
        self._tasks: set[asyncio.Task[None]] = set()

    async def run(self, job: ServerJob, work: Callable[[Control], T]) -> T:
        """Raises `Cancelled` if the job is cancelled. Cancelling the task cancels the job."""
        control = Control(job.cancel, job.advance, job.on_provisional, job.background)
        try:
            with self.display.progress(job):
                return await asyncio.to_thread(work, control)
        except asyncio.CancelledError:
            job.cancel.set()
            raise

    async def run_or_fail(self, job: ServerJob, work: Callable[[Control], T]) -> T:
        """As `run`, but a bug of ours is logged, and raised as a `UserError`."""
        try:
            return await self.run(job, work)
        except (Cancelled, UserError):
            raise
        except Exception as error:
            if limit := machine_limit(error):
                raise UserError(limit) from error
            self.log_fault(error)
            raise UserError(
                f"omp-lsp failed with `{type(error).__name__}: {error}`, so this code is not "
                "checked. The server's log has the details, and the next edit tries again"
            ) from error

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def log_fault(self, error: BaseException) -> None:
        self.display.log_error("Internal error: " + "".join(traceback.format_exception(error)))

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.log_fault(error)
