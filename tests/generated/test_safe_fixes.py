"""The first seeds of `python -m tests.generated`, and checks of the generator itself."""

import pytest

from tests.generated.edits import promises_made
from tests.generated.judge import Outcome, judge
from tests.generated.projects import generate
from tests.generated.tally import Tally
from tests.generated.truth import Promise
from tests.support.tools import need

QUICK_COUNT = 3
HEADER = "double first(double x, double *data);\ndouble second(double x, double *data);\n"


def test_no_safe_fix_is_wrong_and_most_harmless_callees_get_one(tmp_path):
    need("clang-19")
    outcomes = [judge(generate(seed), tmp_path / f"seed-{seed}") for seed in range(QUICK_COUNT)]
    assert not [
        f"seed {each.project.seed}: {fault}"
        for each in outcomes
        for fault in (*each.errors, *each.wrong)
    ]
    # So few callees cannot show the full run's share, only a prover that has given up.
    assert Tally(outcomes).share_fixed > 0.5, [each.missed for each in outcomes]


def test_a_seed_always_gives_the_same_project():
    assert generate(0) == generate(0) != generate(1)


def test_a_prover_that_promises_everything_is_wrong_about_each_harmful_callee():
    for project in map(generate, range(50)):
        outcome = Outcome(project, frozenset((c.name, c.promise) for c in project.callees))
        assert len(outcome.wrong) == Tally([outcome]).total.harmful
        assert not outcome.missed


@pytest.mark.parametrize(
    ("insertions", "promise"),
    [
        ({(1, 1): '[[omp::assume("omp_no_openmp")]]\n'}, Promise.NO_OPENMP),
        ({(1, 24): "CLANG_NOESCAPE "}, Promise.NOESCAPE),
        (
            {
                (1, 1): "#pragma omp begin assumes ext_spmd_amenable\n",
                (2, 1): "#pragma omp end assumes /* ext_spmd_amenable */\n",
            },
            Promise.AMENABLE,
        ),
    ],
)
def test_a_promise_is_read_from_the_edits(insertions, promise):
    edits = [
        {"file": "api.h", "text": text, "line": line, "column": column}
        | {"end_line": line, "end_column": column}
        for (line, column), text in insertions.items()
    ]
    assert promises_made({"api.h": HEADER}, {"edits": edits}) == {("first", promise)}
