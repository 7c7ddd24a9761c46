"""Has the kernel kill a child when its parent dies, even of SIGKILL."""

import fcntl
import os
import signal
from typing import Self


class Lifeline:
    """A pipe that carries nothing. When our end closes, the other end's owner gets a signal.

    `PR_SET_PDEATHSIG` would fire when the thread that started the child ends, and a watching
    thread in a worker cannot run while the worker is stopped or holds the interpreter's lock.
    Start the child inside the `with` block, and let it inherit `far_end`.
    """

    def __enter__(self) -> Self:
        self.far_end, self._own_end = os.pipe()
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        os.close(self.far_end)
        if kind:
            self.cut()

    def tie(self, process_group: int) -> None:
        if hasattr(fcntl, "F_SETSIG"):  # Only Linux has it.
            fcntl.fcntl(self.far_end, fcntl.F_SETOWN, -process_group)
            fcntl.fcntl(self.far_end, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(self.far_end, fcntl.F_SETFL, os.O_ASYNC)

    def cut(self) -> None:
        os.close(self._own_end)
