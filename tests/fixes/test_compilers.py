"""Each fix, in C and C++ under each clang, held against a compile that omp-lsp has no part in."""

import pytest

from tests.fixes.helpers import COMPILERS, kernel, library, per_thread

pytestmark = [
    pytest.mark.parametrize("compiler", COMPILERS),
    pytest.mark.parametrize("suffix", [".c", ".cpp"]),
]


def still_compiles_elsewhere(work, suffix):
    other = "gcc" if suffix == ".c" else "g++"
    for name in (f"main{suffix}", f"library{suffix}"):
        work.compiles_with(other, name, "-fopenmp", "-Wno-unused-parameter")


def test_a_proven_assumption_converts_the_kernel(program, compiler, suffix):
    files = library(
        "double weight(int row);",
        "double weight(int row) { return 1.0 / (row + 1); }",
        kernel("w = weight(n);"),
        suffix,
    )
    work = program(files, compiler=compiler)
    assert work.real_modes(f"main{suffix}") == ["generic"]
    assert work.fix() == [
        "Mark `weight` SPMD-amenable (`ompx_spmd_amenable`): the kernel in `step` becomes SPMD"
    ]
    assert work.real_modes(f"main{suffix}") == ["spmdized"]
    assert (work.modes, work.codes) == (["spmdized"], [])
    still_compiles_elsewhere(work, suffix)


def test_a_promise_converts_the_kernel_in_the_compilers_own_spelling(program, compiler, suffix):
    name = f"main{suffix}"
    work = program({name: "double weight(int);\n" + kernel("w = weight(n);")}, compiler=compiler)
    (fix,) = work.fixes("OMP121")
    assert work.apply(fix).real_modes(name) == ["spmdized"]
    has_attribute = suffix == ".cpp" and compiler != "clang-16"
    assert ('[[omp::assume("ompx_spmd_amenable")]] double weight' in work[name]) == has_attribute
    assert ("begin assumes ext_spmd_amenable" in work[name]) != has_attribute


def test_no_openmp_and_noescape(program, compiler, suffix):
    files = library(
        "int ticket(void);\nvoid slopes(double *out, int cell);",
        "static int issued;\nint ticket(void) { return ++issued; }\n"
        "void slopes(double *out, int cell) { out[0] = out[1] = cell; }",
        kernel("w = ticket();") + per_thread("double s[2]; slopes(s, i); w = s[0] + s[1];"),
        suffix,
    )
    work = program(files, compiler=compiler)
    # Debian's clang 22 has no device runtime, and so builds no state machine to remark on.
    remarks = {"OMP112", "OMP133"} if compiler != "clang-22" else {"OMP112"}
    assert remarks <= set(work.real_remarks(f"main{suffix}"))
    assert work.fix() == [
        "Mark the parameter of `slopes` `noescape`: `s` is no longer globalized",
        "Assume `omp_no_openmp` for `ticket`: the kernel in `step` loses the fallback",
    ]
    assert remarks.isdisjoint(work.real_remarks(f"main{suffix}"))
    assert work.codes == ["OMP121"]
    still_compiles_elsewhere(work, suffix)
