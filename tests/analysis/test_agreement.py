"""A small sample of what `python -m tests.analysis.agreement` measures."""

import pytest

from omp_lsp.engine import Engine
from tests.analysis.agreement import compare


@pytest.mark.parametrize(("seed", "lto"), [(2, True), (6, True), (3, False), (4, False)])
def test_generated_kernels_are_predicted_as_built(seed, lto):
    with Engine() as engine:
        rows = compare(engine, seed, lto)
    assert len({row.real for row in rows}) >= 3
    assert [row for row in rows if not row.real == row.predicted == row.reported] == []
    assert all(row.explained for row in rows)
