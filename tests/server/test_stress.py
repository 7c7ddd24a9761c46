import signal
import subprocess
import time

import psutil
import pytest

from tests.server.client import PUBLISH, TIMEOUT, ResponseError
from tests.server.gate import running, until
from tests.server.programs import CONVERTED, DIRECTIVE_LINE, FALLBACK, OPAQUE

TOP = {"line": 0, "character": 0}


def test_after_200_quick_edits_only_the_newest_stands(start):
    client = start({"main.c": OPAQUE})
    client.open("main.c")
    client.settle()
    # Each version has its call on a line of its own, which tells what a diagnostic came from.
    for version in range(2, 202):
        client.change("main.c", "\n" * (version - 1) + OPAQUE)
        time.sleep(0.05 if version % 20 == 0 else 0)
    client.settle()
    published = client.received(PUBLISH)
    versions = [params["version"] for params in published]
    assert versions == sorted(versions)
    assert versions[-1] == 201
    for params in published:
        lines = {d["range"]["start"]["line"] for d in params["diagnostics"]}
        assert lines == {params["version"] + 2, params["version"] + 4}


def test_a_compile_holds_up_nothing_and_ends_when_it_is_overtaken(gated):
    client, gate = gated()
    gate.close()
    client.change("main.c", "\n" + CONVERTED)
    first = gate.held()
    assert "Kernel in `relax`" in client.hover("main.c", "target teams")
    assert list(client.lenses("main.c")) == [DIRECTIVE_LINE + 1]

    client.change("main.c", "\n\n" + OPAQUE)
    until(lambda: not running(first))
    second = gate.held()
    before = len(client.messages)
    client.close("main.c")
    until(lambda: not running(second))
    gate.open()
    client.settle()
    assert [params["diagnostics"] for params in client.received(PUBLISH, before)] == [[]]


def test_long_work_shows_progress_and_can_be_cancelled(gated):
    client, gate = gated()
    gate.close()
    params = client.action_params("main.c", client.diagnostic("main.c", "OMP121"))
    asked = client.ask("textDocument/codeAction", params)
    verifying = gate.held()
    client.notify("$/cancelRequest", {"id": asked})
    with pytest.raises(ResponseError) as refusal:
        client.answer(asked)
    assert refusal.value.code == -32800
    until(lambda: not running(verifying))

    before = len(client.messages)
    client.change("main.c", CONVERTED)

    def bars(kind):
        steps = client.received("$/progress", before)
        return [step for step in steps if step["value"]["kind"] == kind]

    (bar,) = client.wait(lambda: bars("begin"))
    assert client.latest("window/workDoneProgress/create")["token"] == bar["token"]
    client.notify("window/workDoneProgress/cancel", {"token": bar["token"]})
    assert client.settle()["state"] == "failed"
    assert "cancelled" in client.diagnostic("main.c", "toolchain")["message"]
    client.wait(lambda: bar["token"] in [step["token"] for step in bars("end")])

    gate.open()
    client.save("main.c")
    client.settle()
    assert client.codes("main.c") == []


def test_a_progress_bar_does_not_repeat_its_title(gated):
    client, gate = gated()
    gate.close()
    before = len(client.messages)
    params = client.action_params("main.c", client.diagnostic("main.c", "OMP121"))
    asked = client.ask("textDocument/codeAction", params)

    def values(kind):
        steps = client.received("$/progress", before)
        return [step["value"] for step in steps if step["value"]["kind"] == kind]

    client.wait(lambda: values("report"))
    gate.open()
    client.answer(asked)
    assert [each["title"] for each in values("begin")] == ["Verifying fixes"]
    assert "Verifying fixes" not in [each["message"] for each in values("report")]


def test_a_killed_compiler_or_worker_is_reported_and_replaced(gated):
    client, gate = gated()
    gate.close()
    client.change("main.c", CONVERTED)
    compiler = gate.held()
    compiler.suspend()
    gate.open()
    compiler.kill()
    assert client.settle()["state"] == "failed"
    assert "was killed" in client.diagnostic("main.c", "toolchain")["message"]

    workers = psutil.Process(client.process.pid).children()
    assert workers
    for worker in workers:
        worker.kill()
    until(lambda: not any(map(running, workers)))
    client.change("main.c", OPAQUE.replace("0.5", "0.0625"))
    client.settle()
    assert client.codes("main.c") == FALLBACK
    assert "died and was replaced" in client.log()


def test_a_compiler_that_hangs_is_stopped(gated):
    client, gate = gated()
    gate.close()
    client.notify("workspace/didChangeConfiguration", {"settings": {"timeout": 0.5}})
    client.change("main.c", CONVERTED)
    assert client.settle()["state"] == "failed"
    assert "did not finish in 0.5 s" in client.diagnostic("main.c", "toolchain")["message"]

    gate.open()
    client.notify("workspace/didChangeConfiguration", {"settings": {"timeout": None}})
    assert client.settle()["state"] == "idle"
    assert client.codes("main.c") == []


def test_a_save_during_a_compile(gated):
    """Clang names a kernel after its file's inode, and the host's run has seen the old one."""
    client, gate = gated(jobs="-fopenmp-host-ir-file-path", options={"build-on-save": False})
    gate.close()
    client.change("main.c", CONVERTED)
    compile_ = gate.held()
    (client.folder / "main.c").write_text(CONVERTED)
    client.notify("textDocument/didSave", client.document("main.c"))
    client.kernels()
    assert running(compile_), "written in place, the file is the same one"

    client.save("main.c")
    until(lambda: not running(compile_))
    gate.open()
    assert client.settle()["state"] == "idle"
    assert "compile-error" not in str(client.received(PUBLISH))


@pytest.mark.parametrize("slots", [1, 2])
def test_diagnostics_do_not_wait_for_a_build(gated, slots):
    client, gate = gated(jobs=" -S ", options={"jobs": slots})
    gate.close()
    client.save("main.c")
    build = gate.held()
    assert build.nice() == psutil.Process().nice(), "on a busy machine it would starve"
    client.change("main.c", CONVERTED)
    client.settle("building")
    assert client.codes("main.c") == []
    # With one slot, the build's process makes room and starts again.
    assert running(build) if slots > 1 else gate.held().pid != build.pid


@pytest.mark.parametrize("end", ["exit", "eof", "SIGTERM", "SIGHUP", "editor dies"])
def test_nothing_is_left_behind(gated, tmp_path, end):
    temporary = tmp_path / "tmp"
    temporary.mkdir()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as editor:
        client, gate = gated(env={"TMPDIR": str(temporary)}, processId=editor.pid)
        client.command("showKernel", {"uri": client.uri("main.c"), "line": DIRECTIVE_LINE})
        gate.close()
        client.change("main.c", CONVERTED)
        gate.held()
        children = psutil.Process(client.process.pid).children(recursive=True)
        assert list(temporary.iterdir())

        if end == "exit":
            assert client.stop() == 0
        elif end == "eof":
            client.process.stdin.close()
        elif end == "editor dies":
            editor.kill()
            editor.wait()
        else:
            client.process.send_signal(signal.Signals[end])
        client.process.wait(TIMEOUT)
    until(lambda: not any(map(running, children)))
    assert list(temporary.iterdir()) == []


def test_a_bad_message_gets_an_answer_and_the_server_lives_on(start):
    client = start({})
    client.write(b"Content-Length: 5\r\n\r\n{oops")
    client.notify("textDocument/didChange", {"textDocument": {"uri": "file:///x.c"}})
    client.notify("textDocument/didClose", client.document("never-opened.c"))
    for method, params, code in [
        ("textDocument/hover", {"position": 3}, -32602),
        ("textDocument/completion", {**client.document("a.c"), "position": TOP}, -32601),
        ("workspace/executeCommand", {"command": "rm"}, -32602),
    ]:
        with pytest.raises(ResponseError) as refusal:
            client.request(method, params)
        assert refusal.value.code == code
    assert client.request("textDocument/hover", {**client.document("a.c"), "position": TOP}) is None
    assert "not JSON" in client.log()
    client.request("shutdown")
    with pytest.raises(ResponseError, match="shut down"):
        client.kernels()
    assert client.stop() == 0
