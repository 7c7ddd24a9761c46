from tests.server.gate import running, until
from tests.server.programs import CONVERTED


def test_tune_shows_its_progress_can_be_cancelled_and_ends_with_its_page(gated):
    client, gate = gated(jobs="-fopenmp-assume")
    client.change("main.c", CONVERTED)
    client.settle()
    gate.close()
    before = len(client.messages)
    asked = client.ask("workspace/executeCommand", {"command": "omp-lsp.tune"})
    compiler = gate.held()

    def bar():
        steps = client.received("$/progress", before)
        return next((each for each in steps if each["value"].get("title") == "Tuning flags"), None)

    client.notify("window/workDoneProgress/cancel", {"token": until(bar)["token"]})
    assert client.answer(asked)["cancelled"]
    until(lambda: not running(compiler))

    gate.open()
    result = client.command("tune")
    assert "## `-fopenmp-assume-no-thread-state`, for " in result["text"]
    assert result["text"].endswith(f"**{result['message']}**\n")
    assert until(lambda: client.latest("window/showDocument"))["uri"] == result["uri"]
