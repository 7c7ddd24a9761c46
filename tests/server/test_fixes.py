import pytest
from elftools.elf.elffile import ELFFile

from tests.server.client import EDITOR, ResponseError
from tests.server.programs import CALLER, FALLBACK, HEADER, NO_LTO, OPAQUE, SPLIT


def added(action):
    (edits,) = action["edit"]["changes"].values()
    return "".join(edit["newText"] for edit in edits)


def tied_to(action):
    return [diagnostic["code"] for diagnostic in action["diagnostics"]]


def test_from_an_unsaved_buffer_to_a_binary_of_the_converted_kernel(start):
    client = start(SPLIT | {"main.c": ""}, NO_LTO, EDITOR)
    client.open("main.c", CALLER)
    client.settle()
    assert client.covered("main.c", client.diagnostic("main.c", "OMP121")["range"]) == "weight"

    fix, *others = client.actions("main.c", "OMP121")
    assert not any(other["isPreferred"] for other in others)
    assert (fix["kind"], fix["isPreferred"], "edit" in fix) == ("quickfix", True, False)
    client.apply(fix)
    client.settle()
    assert "spmd_amenable" in client.text("weight.h")
    assert client.codes("main.c") == []
    assert [kernel["mode"] for kernel in client.kernels()] == ["spmdized"]

    client.save("weight.h")
    client.save("main.c")
    assert client.settle()["state"] == "idle"
    (binary,) = (client.folder / ".omp-lsp/bin").rglob("*.cubin")
    with binary.open("rb") as file:
        symbols = [s.name for s in ELFFile(file).get_section_by_name(".symtab").iter_symbols()]
    assert client.kernels()[0]["symbol"] in symbols
    assert "registers" in client.lenses("main.c")[3]


def test_the_omp133_fix_removes_the_fallback(start):
    client = start({"main.c": OPAQUE})
    client.open("main.c")
    client.settle()
    assert client.codes("main.c") == FALLBACK
    assert client.kernels()[0]["stateMachine"] == "fallback"

    actions = client.actions("main.c", "OMP133")
    texts = [added(action) for action in actions]
    assert len(set(texts)) == len(texts)
    assert "no_openmp" in texts[0]
    assert tied_to(actions[0]) == ["OMP133"]
    (amenable,) = (action for action in actions if "spmd_amenable" in added(action))
    assert "OMP121" in tied_to(amenable)
    assert not any(action.get("isPreferred") for action in actions), "nothing here is proven"
    assert ["ignore[" in text for text in texts] == [False] * (len(texts) - 2) + [True, True]

    client.apply(actions[0])
    client.settle()
    assert client.codes("main.c") == ["OMP121"]
    assert client.kernels()[0]["stateMachine"] == "custom"

    client.apply(client.actions("main.c", "OMP121")[-1])
    client.settle()
    assert "probe(); // omp-lsp: ignore[OMP121]" in client.text("main.c")
    assert client.codes("main.c") == []


def test_fix_all_applies_only_safe_fixes(start):
    client = start(SPLIT | {"other.c": OPAQUE}, NO_LTO, EDITOR)
    client.open("main.c")
    client.open("other.c")
    client.settle()
    kinds = {action["kind"] for action in client.actions("main.c", "OMP121", only=["quickfix"])}
    assert kinds == {"quickfix"}
    assert client.actions("main.c", "OMP121", only=["refactor"]) == []
    assert client.actions("main.c", "OMP121")[-1]["kind"] == "source.fixAll"

    (action,) = client.actions("main.c", only=["source"])
    client.apply(action)
    client.settle()
    assert client.codes("main.c") == []
    assert client.text("other.c") == OPAQUE
    assert client.actions("other.c", only=["source.fixAll"]) == []


def test_a_fix_is_never_for_older_text(start):
    client = start(SPLIT, NO_LTO, EDITOR)
    client.open("main.c")
    client.settle()
    params = client.action_params("main.c", client.diagnostic("main.c", "OMP121"))

    client.change("main.c", CALLER + "\n")
    overtaken = client.ask("textDocument/codeAction", params)
    client.change("main.c", CALLER + "\n\n")
    fix = client.request("textDocument/codeAction", params)[0]
    assert client.answer(overtaken) == []

    (client.folder / "weight.h").write_text("// Weights.\n\n" + HEADER)
    with pytest.raises(ResponseError) as refusal:
        client.apply(fix)
    assert refusal.value.code == -32801

    client.apply(client.request("textDocument/codeAction", params)[0])
    client.settle()
    assert client.codes("main.c") == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_positions_in_each_encoding(start, encoding):
    header = HEADER.replace("double", "int other; /* café */ double").encode("latin-1")
    capabilities = {"general": {"positionEncodings": [encoding]}}
    client = start(SPLIT | {"weight.h": header}, NO_LTO, capabilities)
    assert client.capabilities["positionEncoding"] == encoding
    text = "\f\n" + CALLER.replace("double w =", "/* é😀 */ double w =")
    client.open("main.c", text.replace("\n", "\r\n"))
    client.settle()
    assert client.covered("main.c", client.diagnostic("main.c", "OMP121")["range"]) == "weight"
    assert "Device function `weight`" in client.hover("main.c", "weight(n)")

    client.apply(client.actions("main.c", "OMP121")[0])
    client.settle()
    assert "/* café */" in client.text("weight.h")
    assert client.codes("main.c") == []
