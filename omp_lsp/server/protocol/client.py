"""What the client can do, and the messages that the server starts."""

import asyncio
import itertools
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.protocol import LanguageServerProtocol

from omp_lsp.model import Progress
from omp_lsp.server.scheduling.jobs import ServerJob

# A bar for work that ends sooner would only flicker.
_PROGRESS_DELAY = 0.75
_PROGRESS_INTERVAL = 0.1


class Client:
    def __init__(self, protocol: LanguageServerProtocol) -> None:
        self._protocol = protocol
        self._tokens = itertools.count(1)
        self._shown: dict[int | str, ServerJob] = {}

    def capability(self, name: str) -> Any:
        """The value at a dotted name, or None."""
        value: Any = self._protocol.client_capabilities
        for key in name.split("."):
            value = getattr(value, key, None)
        return value

    def notify(self, method: str, params: object) -> None:
        self._protocol.notify(method, params)

    def ask(self, method: str, params: object = None) -> None:
        """Send a request whose answer changes nothing."""
        self._protocol.send_request(method, params)

    async def agrees(self, method: str, params: object = None) -> bool:
        try:
            await self._protocol.send_request_async(method, params)
        except JsonRpcException:
            return False
        return True

    def log(self, message: str, kind: types.MessageType = types.MessageType.Info) -> None:
        self.notify(types.WINDOW_LOG_MESSAGE, types.LogMessageParams(kind, message))

    def log_error(self, message: str) -> None:
        self.log(message, types.MessageType.Error)

    def show_file(self, path: Path) -> None:
        if self.capability("window.show_document.support"):
            params = types.ShowDocumentParams(path.as_uri(), take_focus=True)
            self.ask(types.WINDOW_SHOW_DOCUMENT, params)

    @contextmanager
    def progress(self, job: ServerJob) -> Iterator[None]:
        bar = asyncio.create_task(self._show(job))
        try:
            yield
        finally:
            bar.cancel()

    def cancel_progress(self, token: int | str) -> None:
        if token in self._shown:
            self._shown[token].cancel.set()

    async def _show(self, job: ServerJob) -> None:
        def send(value: object) -> None:
            self.notify(types.PROGRESS, types.ProgressParams(token, value))

        if not self.capability("window.work_done_progress"):
            return
        await asyncio.sleep(_PROGRESS_DELAY)
        token = f"omp-lsp-{next(self._tokens)}"
        create = types.WorkDoneProgressCreateParams(token)
        if not await self.agrees(types.WINDOW_WORK_DONE_PROGRESS_CREATE, create):
            return
        self._shown[token] = job
        send(types.WorkDoneProgressBegin(title=job.title, cancellable=True, percentage=0))
        sent = None
        try:
            while True:
                if (step := job.step) is not None and step != sent:
                    send(_report(step, job.title))
                    sent = step
                await asyncio.sleep(_PROGRESS_INTERVAL)
        finally:
            del self._shown[token]
            send(types.WorkDoneProgressEnd())


class LogRelay(logging.Handler):
    """Brings what the other parts log, on whichever thread, to the client's log."""

    def __init__(self, client: Client) -> None:
        super().__init__()
        self._client = client
        self._loop = asyncio.get_running_loop()

    def emit(self, record: logging.LogRecord) -> None:
        # RuntimeError: the loop closed first.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._client.log_error, record.getMessage())


def _report(step: Progress, title: str) -> types.WorkDoneProgressReport:
    percentage = min(100 * step.done // step.total, 100) if step.total else None
    # Editors put the title before the message, and keep the last message if none is sent.
    message = "" if step.message == title else step.message
    return types.WorkDoneProgressReport(message=message, percentage=percentage)
