"""`check`, `build` and `doctor`, through the real command and the real compiler."""

import json
import shlex
import shutil
import subprocess

import pytest
import yaml

from omp_lsp.model import Edit, Span
from omp_lsp.source.editing.rewrite import apply_edits
from omp_lsp.source.text import BOM
from tests.cli.programs import DEFINITION, HEADER, KERNEL, NO_LTO, OPAQUE, WHOLE, codes, contents
from tests.support.tools import OMP_LSP, REPOSITORY, check_json, need, omp_lsp, write


@pytest.fixture(autouse=True)
def reference_compiler():
    need("clang-19")


@pytest.fixture(scope="module")
def opaque(tmp_path_factory):
    """Shared, so that the cache serves all but the first run. No test may change it."""
    return write(tmp_path_factory.mktemp("opaque"), OPAQUE)


def test_the_text_report_shows_the_call_once_then_the_kernels(opaque):
    done = omp_lsp(opaque, "check", "--verbose")
    assert done.returncode == 1
    assert done.stdout.count("double k = scale(n);\n  |                ^^^^^") == 1
    for part in ("warning[OMP121]", "note[OMP133]", "parallel region  main.c:7", "`--diff`"):
        assert part in done.stdout
    assert done.stdout.endswith("1 kernel: 1 generic (state machine: 1 fallback).\n")
    assert "\x1b" not in done.stdout


def test_a_fix_in_the_json_works_when_applied(opaque, tmp_path):
    report = check_json(opaque)
    (blocker,) = (each for each in report["diagnostics"] if each["code"] == "OMP121")
    fix = blocker["fixes"][0]
    assert (fix["safety"], {edit["file"] for edit in fix["edits"]}) == ("unsafe", {"scale.h"})
    keys = "line", "column", "end_line", "end_column"
    edits = [Edit(Span(opaque, *(e[key] for key in keys)), e["text"]) for e in fix["edits"]]
    write(tmp_path, OPAQUE | {"scale.h": apply_edits(HEADER.encode(), edits)})
    assert check_json(tmp_path, status=[0])["kernels"][0]["mode"] == "spmdized"
    assert not any(each["fixes"] for each in check_json(opaque, "--no-fixes")["diagnostics"])


def test_sarif_is_valid_with_chains_and_fixes(opaque, sarif_run):
    run = sarif_run(omp_lsp(opaque, "check", "--format", "sarif", "--select", "121").stdout)
    (result,) = run["results"]
    assert result["codeFlows"]
    assert result["fixes"]
    assert "sm_80" in json.dumps(run["invocations"])


@pytest.mark.parametrize("name", ["concise", "github", "gitlab"])
def test_a_format_with_no_place_for_notes_says_them_on_stderr(opaque, name):
    done = omp_lsp(opaque, "check", "--format", name)
    assert (done.returncode, "OMP121" in done.stdout) == (1, True)
    assert "note: " in done.stderr
    assert "sm_80" in done.stderr


def test_select_ignore_and_fail_on(opaque):
    assert codes(
        check_json(opaque, "--no-fixes", "--select", "omp121,132", "--ignore", "OMP132")
    ) == ["OMP121"]
    assert codes(check_json(opaque, "--no-fixes", "--fail-on", "error", status=[0]))


def test_the_settings_are_those_of_the_folder_that_is_checked(tmp_path):
    write(tmp_path / "app", OPAQUE | {".omp-lsp.toml": 'format = "concise"\nselect = ["OMP121"]'})
    (line,) = omp_lsp(tmp_path, "check", "app").stdout.splitlines()
    assert line.startswith("app/main.c:6:16: warning: ")


def test_an_unproven_fix_needs_asking_for(opaque):
    done = omp_lsp(opaque, "check", "--fix")
    assert (done.returncode, "`--unsafe-fixes`" in done.stderr) == (1, True)
    assert omp_lsp(opaque, "check", "--diff").returncode == 0
    done = omp_lsp(opaque, "check", "--diff", "--unsafe-fixes")
    assert (done.returncode, "spmd_amenable" in done.stdout) == (1, True)
    assert contents(opaque) == {name: text.encode() for name, text in OPAQUE.items()}


def saved_on_windows(text):
    return BOM + text.replace("\n", "\r\n").encode()


def saved_long_ago(text):
    return text.replace("  ", "\t").replace(";\n", "; // café\n").rstrip().encode("latin-1")


@pytest.mark.parametrize("saved", [saved_on_windows, saved_long_ago])
def test_odd_files_give_the_same_findings_and_survive_a_fix(tmp_path, saved):
    files = {'mäin "1", it\'s.c': KERNEL, "scale.h": HEADER, "scale.c": DEFINITION}
    folder = write(tmp_path / "a 'b' $ü", {name: saved(text) for name, text in files.items()})
    before = contents(folder)
    report = check_json(folder, "--no-fixes", *NO_LTO)
    found = [(each["code"], each["line"]) for each in report["diagnostics"]]
    assert sorted(found) == [("OMP121", 6), ("OMP132", 4), ("OMP133", 6)]
    call = report["diagnostics"][-1]
    line = before[call["file"]].decode("latin-1").split("\n")[5]
    assert line[call["column"] - 1 :].startswith("scale(")

    patched = shutil.copytree(folder, tmp_path / "patched")
    patch = tmp_path / "fix.patch"
    with patch.open("wb") as output:
        command = [*OMP_LSP, "check", "--diff", *NO_LTO]
        assert subprocess.run(command, cwd=folder, stdout=output, check=False).returncode == 1
    assert contents(folder) == before
    subprocess.run([need("git"), "apply", patch], cwd=patched, check=True)

    done = omp_lsp(folder, "check", "--fix", "--format", "json", *NO_LTO)
    assert (done.returncode, "Applied 1 fix to scale.h" in done.stderr) == (0, True)
    assert json.loads(done.stdout)["kernels"][0]["mode"] == "spmdized"
    after = contents(folder)
    assert after == contents(patched)
    assert {name for name in after if after[name] != before[name]} == {"scale.h"}
    lines = iter(after["scale.h"].splitlines(keepends=True))
    assert all(line in lines for line in before["scale.h"].splitlines(keepends=True))
    assert after["scale.h"].count(b"\r\n") in (0, after["scale.h"].count(b"\n"))


def test_the_gate_outlasts_a_move_and_catches_a_regression(tmp_path):
    first = write(tmp_path / "first", WHOLE | {".omp-lsp.toml": 'flags = ["-foffload-lto"]'})
    assert omp_lsp(first, "check", "--write-baseline", "ci/base.json").returncode == 0
    clone = shutil.copytree(first, tmp_path / "elsewhere/clone")
    write(clone, {"main.c": "// moved\n\n" + KERNEL})
    gate = "--no-fixes", "clone", "--baseline", "clone/ci/base.json"
    assert codes(check_json(clone.parent, *gate, status=[0])) == []

    (clone / "scale.c").unlink()
    worse = check_json(clone.parent, *gate, "--fail-on", "error", status=[1])
    assert codes(worse) == ["OMP121", "OMP132", "OMP133", "kernel-regressed"]

    assert omp_lsp(clone, "check", "--write-baseline", "ci/base.json").returncode == 0
    accepted = check_json(clone.parent, *gate, status=[0])
    assert (codes(accepted), accepted["totals"]["baselined"]) == ([], 3)


def test_the_pre_commit_hook_checks_the_whole_project(opaque):
    (hook,) = yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text())
    program, *arguments = shlex.split(hook["entry"])
    assert (program, hook["pass_filenames"]) == ("omp-lsp", False)
    assert omp_lsp(opaque, *arguments).returncode == 1


def test_build_names_its_binaries_and_keeps_the_last_good_one(tmp_path):
    command = "build", "--arch", "gfx90a", "--out", "gpu"
    done = omp_lsp(write(tmp_path, WHOLE), *command)
    (binary,) = (tmp_path / "gpu").rglob("*.hsaco")
    assert (done.returncode, f"wrote {binary.relative_to(tmp_path)}" in done.stdout) == (0, True)
    good = binary.read_bytes()

    (tmp_path / "scale.c").unlink()
    done = omp_lsp(tmp_path, *command)
    assert done.returncode == 2
    for part in ("error[undefined-symbol]", "double k = scale(n);", "last good"):
        assert part in done.stdout
    assert binary.read_bytes() == good


def test_doctor_fails_without_a_compiler(tmp_path):
    done = omp_lsp(tmp_path, "doctor", "--compiler", "no-such-clang")
    assert (done.returncode, "cannot work" in done.stdout) == (2, True)
