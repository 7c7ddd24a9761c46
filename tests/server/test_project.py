"""The whole project, and that nothing old passes for current."""

import json
import re
from pathlib import Path

import pytest

from tests.server.client import EDITOR, ResponseError
from tests.server.programs import CALLER, CONVERTED, DIRECTIVE_LINE, NO_LTO, OPAQUE, SPLIT
from tests.support.tools import write

MAIN = "int main(void) { return 0; }\n"
SCALED = CONVERTED.replace("0.5", "FACTOR").replace(
    "    u[0] = 1;\n", "#ifdef SLOW\n    probe();\n#else\n    u[0] = 1;\n#endif\n"
)
WATCHING = EDITOR | {
    "workspace": EDITOR["workspace"] | {"didChangeWatchedFiles": {"dynamicRegistration": True}}
}


def database(folder, *entries):
    """As CMake writes it, from (target, source, flags)."""
    commands = [
        {
            "directory": str(folder),
            "file": source,
            "command": f"clang -O2 -fopenmp --offload-arch=sm_80 -foffload-lto {flags} "
            f"-o CMakeFiles/{target}.dir/{source}.o -c {source}",
        }
        for target, source, flags in entries
    ]
    return {"compile_commands.json": json.dumps(commands)}


def on_disk(client, files):
    """Writes files, or with None removes them, and tells the server as an editor would."""
    for name, text in files.items():
        if text is None:
            (client.folder / name).unlink()
        else:
            write(client.folder, {name: text})
    changes = [{"uri": client.uri(name), "type": 2} for name in files]
    client.notify("workspace/didChangeWatchedFiles", {"changes": changes})
    return client.settle()


def tree(client):
    rows = client.kernels()
    return sorted((row["program"], Path(row["uri"]).name, row["outdated"]) for row in rows)


def text_of(shown):
    return Path(shown["uri"].removeprefix("file://")).read_text()


def test_every_program_is_listed_and_built_whichever_files_are_open(start):
    files = {"one.c": CONVERTED + MAIN, "two.c": CONVERTED.replace("relax", "other") + MAIN}
    client = start(files | {"host.c": "int main(void) { does not compile"}, None, WATCHING)
    assert client.settle() == {
        "state": "idle",
        "kernels": 2,
        "generic": 0,
        "checked": 0,
        "message": "2 kernels, none generic; 0 of 2 checked in full",
    }
    assert "Still analyzing" in client.received("omp-lsp/status")[0]["incomplete"]
    both = [("one", "one.c", False), ("two", "two.c", False)]
    assert tree(client) == both

    client.open("one.c", OPAQUE + MAIN)
    assert client.settle()["generic"] == 1
    assert tree(client) == both
    before = len(client.messages)
    client.change("one.c", "\n" + CONVERTED + MAIN)
    client.settle()
    assert not any("incomplete" in status for status in client.received("omp-lsp/status", before))

    built = client.command("build")["binaries"]
    assert [Path(uri).name for uri in built] == ["one.sm_80.cubin", "two.sm_80.cubin"]
    client.save("one.c")
    client.settle()
    assert all("registers" in r["label"] and "older" not in r["label"] for r in client.kernels())
    shown = client.command("showAssembly", {"uri": client.uri("two.c"), "line": DIRECTIVE_LINE})
    assert "_other_" in shown["text"]
    client.close("one.c")
    client.settle()
    assert [row["range"]["start"]["line"] for row in client.kernels()] == [4, 3]

    status = on_disk(client, {"two.c": files["two.c"] + "int broken("})
    assert "not analyzed. `two.c`, line" in status["incomplete"]
    assert tree(client) == [both[0], ("two", "two.c", True)]


def test_two_programs_of_one_source_each_show_their_own(start, tmp_path):
    entries = ("fast", "k.c", "-DFACTOR=0.25"), ("slow", "k.c", "-DFACTOR=0.75 -DSLOW")
    client = start({"k.c": SCALED, **database(tmp_path / "work", *entries)})
    client.open("k.c")
    client.settle()
    at = {"uri": client.uri("k.c"), "line": DIRECTIVE_LINE}
    fast, slow = (client.command("showIRBefore", at | {"program": p}) for p in ("fast", "slow"))
    assert fast["uri"].endswith("fast.sm_80.ir-before.ll")
    for shown, program, factor in ((fast, "fast", "2.500000e-01"), (slow, "slow", "7.500000e-01")):
        assert text_of(shown).split("\n")[0].endswith(f"program `{program}`, for sm_80")
        assert factor in text_of(shown)
    record = client.command("showKernel", at | {"program": "fast"})["text"]
    assert "program `fast`" in record
    assert "probe" not in record
    assert "probe" in client.command("showKernel", at | {"program": "slow"})["text"]
    with pytest.raises(ResponseError, match="not built for `third`, only `fast`, `slow`"):
        client.command("showKernel", at | {"program": "third"})


def test_a_build_is_current_only_with_its_own_settings_and_files(start):
    settings = 'flags = ["-fno-offload-lto"]'
    files = SPLIT | {"main.c": CALLER + MAIN}
    client = start(files | {".omp-lsp.toml": settings}, None, WATCHING)
    client.open("main.c")
    assert not client.command("build")["failed"]
    client.settle()
    built = client.lenses("main.c")
    assert "registers" in built[DIRECTIVE_LINE]
    assert "older" not in built[DIRECTIVE_LINE]
    on_disk(client, {".omp-lsp.toml": 'flags = ["-foffload-lto"]'})
    assert re.match(r"SPMD \(converted\).* · older build", client.lenses("main.c")[DIRECTIVE_LINE])

    on_disk(client, {".omp-lsp.toml": "flgs = []"})
    assert client.command("build")["failed"]
    assert on_disk(client, {".omp-lsp.toml": settings})["state"] == "idle"
    assert "toolchain" not in client.codes("main.c")
    assert client.lenses("main.c") == built

    on_disk(client, {"weight.c": None})
    client.save("main.c")
    assert client.settle()["state"] == "failed"
    assert on_disk(client, {"weight.c": SPLIT["weight.c"]})["state"] == "idle"
    assert "undefined-symbol" not in client.codes("main.c")


def test_a_record_follows_its_kernel_and_a_listing_says_that_it_is_old(start):
    client = start({"main.c": OPAQUE}, {"build-on-save": False})
    client.open("main.c")
    at = {"uri": client.uri("main.c"), "line": DIRECTIVE_LINE}
    record, listing = client.command("showKernel", at), client.command("showIRAfter", at)
    assert "**generic" in text_of(record)
    assert "OUTDATED" not in text_of(listing)

    for edited in ("\n" + CONVERTED, CONVERTED.replace(" map(", "  map(")):
        client.change("main.c", edited)
        client.settle()
        assert "**SPMD (converted)" in text_of(record)
        assert "outdated" not in text_of(record)
        assert text_of(listing).startswith("; OUTDATED")
    client.change("main.c", "#pragma omp declare target\nint x;\n#pragma omp end declare target\n")
    client.settle()
    assert text_of(record).startswith("**This record is outdated.**")
    client.change("main.c", OPAQUE)
    client.settle()
    assert (text_of(record), text_of(listing)) == (record["text"], listing["text"])


def test_a_file_leaves_the_list_while_another_does_not_compile(start):
    other = CONVERTED.replace("relax", "other")
    client = start({"main.c": CONVERTED, "a.c": other}, None, WATCHING)
    client.open("main.c")
    client.settle()
    client.change("main.c", CONVERTED + "int broken(")
    broken = ("work", "main.c", True)
    on_disk(client, {"a.c": None, "b.c": other})
    assert tree(client) == [("work", "b.c", False), broken]
    on_disk(client, {"b.c": None})
    assert tree(client) == [broken]


def test_a_source_that_the_database_lacks_is_told_so(start, tmp_path):
    entries = ("a", "gone.c", "-DFACTOR=2"), ("b", "other.c", "")
    client = start({"new.c": SCALED, "other.c": MAIN, **database(tmp_path / "work", *entries)})
    client.open("new.c")
    client.settle()
    lacking = "`new.c` is not in `compile_commands.json`"
    assert lacking in client.diagnostic("new.c", "toolchain")["message"]
    error = client.diagnostic("new.c", "compile-error")
    assert lacking in error["relatedInformation"][-1]["message"]


@pytest.mark.parametrize(
    ("options", "setting", "origin"),
    [
        ({"compiler": "clang-99"}, "the `compiler` setting", "the editor's settings"),
        (
            {"compiler": None, "client": {"settingPrefix": "ompLsp."}},
            "`ompLsp.compiler`",
            "/.omp-lsp.toml`",
        ),
    ],
)
def test_advice_names_the_editors_setting_and_an_installed_compiler(
    start, options, setting, origin
):
    client = start({"main.c": OPAQUE, ".omp-lsp.toml": 'compiler = "clang-99"'}, options)
    client.open("main.c")
    status = client.settle()
    for message in (client.diagnostic("main.c", "toolchain")["message"], status["message"]):
        assert all(part in message for part in (setting, origin, "`clang-19`"))
        assert "--compiler" not in message
        assert "apt-get" not in message


def test_one_cause_is_one_warning_and_keeps_every_fix(start):
    client = start(SPLIT, NO_LTO)
    client.open("main.c")
    client.settle()
    severities = {each["code"]: each["severity"] for each in client.diagnostics("main.c")}
    assert severities == {"OMP121": 2, "OMP132": 4, "OMP133": 4}
    offered = client.actions("main.c", "OMP121")
    answered = {(d["code"], d["severity"]) for a in offered[:-2] for d in a["diagnostics"]}
    assert answered == {("OMP121", 2), ("OMP133", 4)}
    client.notify("workspace/didChangeConfiguration", {"settings": {"select": ["OMP133"]}})
    client.settle()
    assert client.diagnostic("main.c", "OMP133")["severity"] == 2


def test_a_cancelled_build_is_no_error(gated):
    client, gate = gated(jobs=" -S ")
    gate.close()
    before = len(client.messages)
    asked = client.ask("workspace/executeCommand", {"command": "omp-lsp.build"})
    (bar,) = client.wait(
        lambda: [
            step
            for step in client.received("$/progress", before)
            if step["value"].get("title") == "Building GPU binaries"
        ]
    )
    assert client.status()["building"]
    client.notify("window/workDoneProgress/cancel", {"token": bar["token"]})
    result = client.answer(asked)
    assert (result["message"], result["failed"]) == ("Build cancelled", False)
    gate.open()
    assert client.settle()["state"] == "idle"
