import json

import pytest

from tests.server.client import PUBLISH
from tests.server.programs import (
    BLOCKING_CALLEE,
    CALLEE,
    CALLER,
    FALLBACK,
    HEADER,
    OPAQUE,
    SPLIT,
    WITH_LTO,
)
from tests.support.tools import write

WATCHING = {"workspace": {"didChangeWatchedFiles": {"dynamicRegistration": True}}}
OPTIONAL_CALL = OPAQUE.replace("    probe();\n", "#ifndef QUIET\n    probe();\n#endif\n")


def test_each_folder_has_its_own_settings_and_programs(start):
    files = {"a/main.c": OPTIONAL_CALL, "b/main.c": OPTIONAL_CALL}
    client = start(files | {"b/.omp-lsp.toml": 'flags = ["-DQUIET"]'}, folders=["a", "b"])
    client.open("a/main.c")
    client.open("b/main.c")
    assert client.settle()["kernels"] == 2
    assert (client.codes("a/main.c"), client.codes("b/main.c")) == (FALLBACK, [])


def test_a_lone_file_joins_a_folder_and_leaves_it(start):
    client = start(SPLIT, WITH_LTO, folders=[])
    client.open("main.c")
    client.settle()
    assert client.codes("main.c") == FALLBACK, "alone, it has no definition of its callee"

    client.open("weight.h", "static double weight(int n) { return n; }\n")
    assert client.settle()["kernels"] == 1
    assert client.codes("main.c") == client.codes("weight.h") == []
    client.close("weight.h")

    folder = [{"uri": client.uri(""), "name": "work"}]
    for added, removed, codes in [(folder, [], []), ([], folder, FALLBACK)]:
        event = {"added": added, "removed": removed}
        client.notify("workspace/didChangeWorkspaceFolders", {"event": event})
        assert client.settle()["kernels"] == 1
        assert client.codes("main.c") == codes


def test_answers_keep_the_clients_spelling_of_a_linked_folder(start, tmp_path):
    (tmp_path / "real").mkdir()
    link = tmp_path / "my lïnk"
    link.symlink_to("real")
    client = start(SPLIT | {"weight.c": BLOCKING_CALLEE}, WITH_LTO, folder=link)
    client.open("main.c")
    client.settle()
    assert {p["uri"] for p in client.received(PUBLISH)} == {
        client.uri("main.c"),
        client.uri("weight.c"),
    }
    assert client.kernels()[0]["uri"] == client.uri("main.c")
    chain = client.diagnostic("weight.c", "OMP121")["relatedInformation"]
    assert chain[0]["location"]["uri"] == client.uri("main.c")


@pytest.mark.parametrize("watching", [True, False], ids=["watched", "polled"])
def test_changes_on_disk_are_picked_up(start, watching):
    client = start({"main.c": CALLER, "weight.h": HEADER}, WITH_LTO, WATCHING if watching else {})
    client.open("main.c")
    client.settle()
    assert client.codes("main.c") == FALLBACK
    assert bool(client.received("client/registerCapability")) == watching

    command = ["clang", "-fopenmp", "--offload-arch=sm_80", "-O2", "-Dweight=", "-c", "main.c"]
    database = [{"directory": str(client.folder), "file": "main.c", "arguments": command}]
    for name, text, codes in [
        ("weight.c", CALLEE, []),
        ("weight.h", "#error stop\n", ["compile-error"]),
        ("weight.h", HEADER, []),
        (".omp-lsp.toml", "flags = [", ["toolchain"]),
        (".omp-lsp.toml", "", []),
        ("compile_commands.json", json.dumps(database), ["compile-error"]),
    ]:
        write(client.folder, {name: text})
        if watching:
            changes = [{"uri": client.uri(name), "type": 2}]
            client.notify("workspace/didChangeWatchedFiles", {"changes": changes})
        client.wait(lambda codes=codes: client.codes("main.c") == codes)
