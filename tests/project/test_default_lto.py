"""With no compile database, device LTO is what the compiler's driver does by default."""

import pytest

from tests.cli.programs import WHOLE
from tests.support.real_build import offload_command, run
from tests.support.tools import check_json, need, omp_lsp, write


def assumed(report):
    return [note for note in report["notes"] if "is assumed" in note]


@pytest.mark.parametrize(
    ("files", "arch", "mode", "words"),
    [
        ({}, "sm_80", "generic", "`clang-19 -O2` without device LTO"),
        ({"compile_flags.txt": "-O3\n"}, "sm_80", "generic", "`clang-19 -O3` without device LTO"),
        ({}, "gfx90a", "spmdized", "`clang-19 -O2` with device LTO"),
    ],
)
def test_the_verdict_is_that_of_a_plain_build(tmp_path, files, arch, mode, words):
    write(tmp_path, WHOLE | files)
    report = check_json(tmp_path, "--no-fixes", "--compiler", need("clang-19"), "--arch", arch)
    assert [kernel["mode"] for kernel in report["kernels"]] == [mode]
    (note,) = assumed(report)
    assert words in note
    # Under LTO a compile ends in bitcode, and leaves the state machine to the link.
    real = run(
        [*offload_command(arch=arch), "-Rpass-analysis=openmp-opt", "-c", "main.c"], tmp_path
    )
    assert ("OMP132" in real.stderr) == (mode == "generic")


def test_a_mode_that_is_named_is_not_assumed(tmp_path):
    write(tmp_path, WHOLE | {"compile_flags.txt": "-foffload-lto\n"})
    report = check_json(tmp_path, "--compiler", need("clang-19"))
    assert ([kernel["mode"] for kernel in report["kernels"]], assumed(report)) == (["spmdized"], [])


def test_tune_advises_lto(tmp_path):
    done = omp_lsp(write(tmp_path, WHOLE), "tune", "--compiler", need("clang-19"))
    assert "-foffload-lto" in done.stdout.partition("note:")[0]
