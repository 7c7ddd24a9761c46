"""What commit 116ce2b exported stays. `exports.py` wrote the record from that commit's code."""

import json
from pathlib import Path

import pytest

from omp_lsp.model import Span, UserError
from omp_lsp.rules.catalog import find_rule
from tests.released.exports import MODULES, exports

RELEASED = json.loads((Path(__file__).parent / "exports-116ce2b.json").read_text())


def keeps(released, now):
    """Whether every use of the released export still means the same."""
    if not (isinstance(released, list) and isinstance(now, list)):
        return released == now
    added = now[len(released) :]
    return now[: len(released)] == released and all("=" in each for each in added)


@pytest.mark.parametrize("module", MODULES)
def test_what_was_released_is_still_exported(module):
    now = exports()
    released = {name: each for name, each in RELEASED.items() if name.startswith(f"{module}.")}
    assert released
    broken = [name for name, each in released.items() if not keeps(each, now.get(name))]
    assert {name: (released[name], now.get(name)) for name in broken} == {}


@pytest.mark.parametrize(
    ("now", "kept"),
    [
        (["a", "b=1", "c=None"], True),
        (["a", "b=1", "*, c=None"], True),
        (["a", "b=1", "*, c"], False),
        (["a", "c=None", "b=1"], False),
        (["a", "*, b=1"], False),
        (["a", "b=2"], False),
        (["a"], False),
        (None, False),
    ],
)
def test_only_an_addition_with_a_default_keeps_a_signature(now, kept):
    assert keeps(["a", "b=1"], now) is kept


def test_an_error_keeps_its_attributes():
    span = Span.point(Path("/main.c"))
    error = UserError("why", span, "no-kernels")
    assert (error.message, error.span, error.code) == ("why", span, "no-kernels")


def test_a_rule_keeps_its_page_and_its_link():
    rule = find_rule("121")
    assert rule.url == "https://openmp.llvm.org/remarks/OMP121.html"
    assert rule.page.startswith(f"# OMP121: {rule.title}\n{rule.text}")
    assert find_rule("Toolchain").url is None
    assert find_rule("no-such-code") is None
