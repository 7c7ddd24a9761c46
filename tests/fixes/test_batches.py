"""Fixes are verified in batches, and each must still hold alone."""

from omp_lsp.source.editing.rewrite import apply_edits
from tests.fixes.helpers import kernel, library

COUNT = 6
HEADER = "".join(f"double weight{n}(int i);\n" for n in range(COUNT))
DEFINITIONS = "".join(f"double weight{n}(int i) {{ return i + {n}; }}\n" for n in range(COUNT))
KERNELS = "".join(kernel(f"w = weight{n}(n);", f"step{n}") for n in range(COUNT))


def all_fixes(work):
    return work.engine.fixes_of(work.analysis, work.report.findings)


def test_independent_fixes_share_their_analyses(program, edited):
    work = program(library(HEADER, DEFINITIONS, KERNELS))
    fixes = all_fixes(work)
    assert len(edited) == 3, "one for each of the three assumptions"
    for n, finding in enumerate(work.findings("OMP121")):
        [fix] = fixes[finding]
        assert fix.safety == "safe"
        assert fix.title.endswith(f": the kernel in `step{n}` becomes SPMD")
    assert {len(fixes[finding]) for finding in work.findings("OMP133")} == {2}

    edited.clear()
    plan = work.plan()
    assert len(edited) == 1
    assert [each.mode for each in plan.analysis.report.kernels] == ["spmdized"] * COUNT
    header = work.folder / "api.h"
    text = header.read_bytes()
    for fix in plan.applied:
        text = apply_edits(text, fix.edits)
    assert (len(plan.applied), text) == (COUNT, plan.texts[header])


def test_fixes_of_one_kernel_are_each_described_alone(program):
    work = program(library(HEADER, DEFINITIONS, kernel("w = weight0(n) + weight1(n);")))
    fixes = all_fixes(work)
    for finding in work.findings("OMP121"):
        both, alone = fixes[finding]
        assert both.title.startswith("Mark `weight0` and `weight1` SPMD-amenable: the kernel")
        assert alone.title.endswith(": 1 blocker remains")


def test_a_helper_that_writes_keeps_its_kernels_fixes_apart(program):
    helper = "static void note(double *a) { a[0] = 1; }\n"
    kernels = "".join(kernel(f"w = weight{n}(n); note(a);", f"step{n}") for n in range(2))
    work = program(library(HEADER, DEFINITIONS, helper + kernels))
    titles = [fix.title for fixes in all_fixes(work).values() for fix in fixes]
    assert any(title.startswith("Mark `weight0` SPMD") for title in titles)
    converting = {title.partition(":")[0] for title in titles if "SPMD" in title.partition(":")[2]}
    assert converting == {"Mark `weight0` and `weight1` SPMD-amenable"}


def test_a_race_that_one_fix_brings_does_not_cost_the_others(program):
    racy = kernel("w = weight0(n) + a[0]; a[0] = 0;", "racy")
    work = program(library(HEADER, DEFINITIONS, racy + kernel("w = weight1(n);", "sound")))
    fixes = all_fixes(work)
    offered = {each.subject: len(fixes[each]) for each in work.findings("OMP121")}
    assert offered == {"weight0": 0, "weight1": 1}


def test_a_draft_that_spills_onto_a_neighbour_is_not_saved_by_the_neighbours_own(program):
    header = "double weight0(int i), weight1(int i);\ndouble weight2(int i);\n"
    kernels = "".join(kernel(f"w = weight{n}(n);", f"step{n}") for n in range(3))
    work = program(library(header, DEFINITIONS, kernels))
    together = {f.subject: all_fixes(work)[f] for f in work.findings("OMP121")}
    alone = {subject: work.analyze().fixes("OMP121", subject) for subject in together}
    assert together == alone
    assert together["weight2"]
