"""The baseline's record of cost, on reports that are made by hand."""

import json
from dataclasses import replace

import pytest

from omp_lsp.cli import baseline
from omp_lsp.model import Limiter, Report, Resources, Shape, Sharing, Span, UserError
from tests.cli.samples import MAIN, kernel, places

USUAL = Resources(40, 0, 64, 0, 128, 0.75, Limiter.REGISTERS)


def report(*kernels):
    """Each kernel is its resources, or those and how its loop is shared."""
    pairs = (each if isinstance(each, tuple) else (each, Sharing.BOTH) for each in kernels)
    made = (
        kernel("spmd", Span.point(MAIN, line), resources=used, shape=Shape(sharing))
        for line, (used, sharing) in enumerate(pairs, 1)
    )
    return Report(tuple(made)), places({MAIN: b"#pragma omp target\n" * len(kernels)})


def compared(tmp_path, before, after):
    baseline.write(baseline.record(tmp_path / "base.json", *before), ())
    return baseline.compare(baseline.read(tmp_path / "base.json"), *after)[0]


@pytest.mark.parametrize(
    ("now", "words"),
    [
        (replace(USUAL, registers=41, shared_bytes=8), None),
        (replace(USUAL, stack_bytes=200), None),
        (replace(USUAL, occupancy=1), None),
        (Resources(), None),
        ((USUAL, Sharing.BY_HAND), None),
        (replace(USUAL, occupancy=0.5), "fell from 75% to 50% occupancy, limited by registers"),
        (replace(USUAL, spills=8), "now spills"),
        (replace(USUAL, stack_bytes=512), "grew its stack from 64 to 512 bytes"),
        ((USUAL, Sharing.TEAMS), "lost parallelism"),
        ((None, Sharing.NEITHER), "lost parallelism"),
    ],
)
def test_only_a_clearly_dearer_kernel_is_an_alarm(tmp_path, now, words):
    findings = compared(tmp_path, report(USUAL), report(now)).findings
    assert [(f.code, words in f.message) for f in findings] == [("kernel-regressed", True)] * bool(
        words
    )


def test_kernels_that_look_alike_may_change_places(tmp_path):
    dear, dearer = replace(USUAL, occupancy=0.5), replace(USUAL, occupancy=0.25)
    assert compared(tmp_path, report(USUAL, dear), report(dear, USUAL, dearer)).findings == ()
    (found,) = compared(tmp_path, report(USUAL, dear), report(dear, dear)).findings
    assert found.span.line == 2


def test_a_note_says_when_one_side_has_no_costs(tmp_path):
    older = compared(tmp_path, report(None), report(replace(USUAL, spills=8)))
    assert (older.findings, "holds no costs" in older.notes[0]) == ((), True)
    assert "Add `--resources`" in compared(tmp_path, report(USUAL), report(None)).notes[0]


@pytest.mark.parametrize(
    "cost",
    [[], {"loops": []}, {"loops": "teams", "spills": "8"}, {"loops": "teams", "occupancy": 2}],
)
def test_a_broken_cost_is_refused(tmp_path, cost):
    entry = {"file": "main.c", "arch": "sm_80", "mode": "spmd", "cost": cost}
    (tmp_path / "base.json").write_text(
        json.dumps({"version": 1, "findings": [], "kernels": [entry]})
    )
    with pytest.raises(UserError, match="must be"):
        baseline.read(tmp_path / "base.json")
