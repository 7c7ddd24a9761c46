"""Slow work for a closed program gives way to the open file, and dies with the server."""

import os

import psutil
import pytest

from tests.server.client import EDITOR, PUBLISH
from tests.server.gate import Gate, running, until
from tests.server.programs import CONVERTED, FALLBACK, OPAQUE
from tests.support.tools import write

MAIN = "int main(void) { double u[9] = {0}; relax(u, 9); return u[0]; }\n"
LOST = CONVERTED.replace("tofrom", "to") + MAIN
PROGRAMS = {"open/main.c": CONVERTED + MAIN, "closed/shut.c": LOST}
# No program stays slow from one release to the next, so the closed one is made to be.
SLOW_DATA_CHECKS = """
import os, sys
if sys.orig_argv[-1] == "omp_lsp.analysis.data.program":
    sys.path.append(sys.orig_argv[-2])
    from omp_lsp.analysis.data import program

    def slowly(*given, check=program.check_program):
        report = check(*given)
        if report.launches[0].directive.file.endswith("shut.c"):
            open(f"{os.environ['GATE']}.{os.getpid()}", "w").close()
            while os.path.exists(os.environ["GATE"]):
                pass
        return report

    program.check_program = slowly
"""


@pytest.fixture
def held_up(start, tmp_path):
    """Starts a server that is busy with the closed program's data checks, which the gate ends."""
    gate = Gate(tmp_path)

    def held_up(jobs):
        hooks = write(tmp_path / "hooks", {"sitecustomize.py": SLOW_DATA_CHECKS})
        path = os.pathsep.join(filter(None, (str(hooks), os.environ.get("PYTHONPATH"))))
        gate.close()
        client = start(PROGRAMS, {"jobs": jobs}, EDITOR, env=gate.env | {"PYTHONPATH": path})
        return client, gate, gate.held()

    yield held_up
    gate.open()


@pytest.mark.parametrize("jobs", [1, 2])
def test_diagnostics_and_a_build_pass_the_checks_of_a_closed_program(held_up, jobs):
    client, gate, worker = held_up(jobs)
    client.open("open/main.c")
    client.change("open/main.c", LOST)
    until(lambda: "lost-result" in client.codes("open/main.c"))
    client.save("open/main.c")
    until(lambda: list(client.folder.glob(".omp-lsp/bin/*.ptx")))
    assert running(worker), "the checks are paused, and lose none of their work"
    gate.open()
    status = client.settle()
    assert (status["state"], status["kernels"], status.get("checked")) == ("idle", 2, None)


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("name", ["open/main.c", "outside"])
def test_the_file_that_was_edited_last_passes_another_open_one(held_up, tmp_path, jobs, name):
    client, gate, _ = held_up(jobs)
    if name == "outside":
        name = write(tmp_path / name, {"main.c": CONVERTED + MAIN}) / "main.c"
    client.open("closed/shut.c")
    until(lambda: len(list(tmp_path.glob("gate.*"))) > 1)
    client.open(name)
    client.change(name, LOST)
    until(lambda: "lost-result" in client.codes(name))
    gate.open()
    assert client.settle()["state"] == "idle"
    assert "lost-result" in client.codes("closed/shut.c")


def test_a_busy_worker_dies_with_a_killed_server(held_up):
    client, _, worker = held_up(2)
    client.process.kill()
    until(lambda: not running(worker))


def test_a_compiler_dies_with_a_killed_server(gated):
    client, gate = gated()
    gate.close()
    client.change("main.c", CONVERTED)
    gate.held()
    children = psutil.Process(client.process.pid).children()
    client.process.kill()
    try:
        until(lambda: not any(map(running, children)))
    finally:
        gate.open()


@pytest.mark.parametrize("comes_back", [True, False])
def test_a_source_that_vanishes_during_its_compile_leaves_no_error(gated, comes_back):
    client, gate = gated(jobs="-fopenmp-host-ir-file-path")
    gate.close()
    client.change("main.c", OPAQUE.replace("0.5", "0.25"))
    gate.held()
    (client.folder / "main.c").rename(client.folder / "away")
    if comes_back:
        write(client.folder, {"main.c": OPAQUE})
    gate.open()
    assert client.settle()["state"] == "idle"
    assert client.codes("main.c") == FALLBACK
    assert "crashed" not in str(client.received(PUBLISH))


def test_the_status_says_how_much_was_checked(start):
    client = start({"main.c": OPAQUE + MAIN})
    client.open("main.c")
    status = client.settle()
    assert (status["checked"], status["kernels"]) == (0, 1)
    assert "0 of 1 checked" in status["message"]
    client.change("main.c", CONVERTED + MAIN)
    assert "checked" not in client.settle()
