"""The real clang behind a gate, so that a test can act while a compile is under way."""

import contextlib
import time
from pathlib import Path

import psutil

from tests.server.client import TIMEOUT

# The engine runs the jobs that `-###` lists, so those must name the script too.
_SCRIPT = """\
#!/bin/sh
case " $* " in *" -### "*)
  "{clang}" "$@" 2>&1 | sed 's|^ "[^"]*" "-cc1"| "{script}" "-cc1"|' >&2
  exit
esac
case " $* " in *"$HELD_JOBS"*)
  while [ -e "$GATE" ]; do : > "$GATE.$$"; sleep 0.02; done
esac
exec "{clang}" "$@"
"""


def install_gated(prefix, clang):
    """An installation like that of `clang`, but for the compiler itself, which is returned."""
    clang = Path(clang).resolve()
    (prefix / "bin").mkdir()
    (prefix / "lib").symlink_to(clang.parents[1] / "lib")
    for tool in clang.parent.iterdir():
        if tool.resolve() != clang:
            (prefix / "bin" / tool.name).symlink_to(tool)
    script = prefix / "bin" / clang.name
    script.write_text(_SCRIPT.format(clang=clang, script=script))
    script.chmod(0o755)
    return script


class Gate:
    """Holds up the compiles of a server with `env`, if their command has the words `jobs`."""

    def __init__(self, folder, jobs=""):
        self._file = folder / "gate"
        self.env = {"GATE": str(self._file), "HELD_JOBS": jobs}

    def close(self):
        self._file.touch()

    def open(self):
        self._file.unlink(missing_ok=True)

    def held(self):
        """Waits for a compile to arrive, and returns its process."""

        def find():
            for note in self._file.parent.glob("gate.*"):
                with contextlib.suppress(psutil.NoSuchProcess):
                    if running(process := psutil.Process(int(note.suffix[1:]))):
                        return process
            return None

        return until(find)


def until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def running(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
