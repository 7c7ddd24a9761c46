"""`threads` is what LLVM's offload runtime starts, and not the bound in the kernel's IR."""

import json

import pytest

from omp_lsp.analysis.cost.occupancy import with_occupancy
from omp_lsp.analysis.cost.team_size import started_threads
from omp_lsp.model import Resources
from tests.cost.test_gate import compared, report
from tests.support.tools import check_json, need, omp_lsp, write

CLAUSES = {
    "": (128, 256),
    "thread_limit(2048)": (1024, 1024),
    "num_threads(4096)": (1024, 1024),
    "thread_limit(512) num_threads(64)": (64, 64),
    "thread_limit(n)": (None, None),
    "ompx_attribute(__attribute__((launch_bounds(512))))": (128, 256),
    "ompx_attribute(__attribute__((launch_bounds(64))))": (64, 64),
    "ompx_attribute(__attribute__((launch_bounds(512)))) thread_limit(384)": (384, 384),
    "ompx_attribute(__attribute__((amdgpu_flat_work_group_size(512, 1024))))": (512, 512),
}


@pytest.mark.parametrize(("vendor", "arch"), [(0, "sm_80"), (1, "gfx90a")])
def test_a_team_is_as_large_as_the_runtime_makes_it(tmp_path, vendor, arch):
    loops = "".join(
        f"#pragma omp target teams distribute parallel for map(a[0 : n]) {clauses}\n"
        "for (int i = 0; i < n; i++) a[i] += 1;\n"
        for clauses in CLAUSES
    )
    write(tmp_path, {"main.c": f"void step(double *a, int n) {{\n{loops}}}\n"})
    options = "--no-fixes", "--resources", "--select", "idle-threads", "--arch", arch
    flags = "--", "-foffload-lto", "-fopenmp-extensions"
    kernels = check_json(tmp_path, *options, "--compiler", need("clang-19"), *flags)["kernels"]
    assert [k["resources"]["threads"] for k in kernels] == [n[vendor] for n in CLAUSES.values()]
    assert kernels[1]["shape"]["threads"] == 1024
    assert kernels[1]["resources"]["occupancy"] > 0


def test_registers_limit_a_team_on_nvidia():
    """A block has 65,536 registers."""
    assert [started_threads("sm_80", 1024, each) for each in (64, 65, 128)] == [1024, 896, 512]


def rated(threads, bound, registers=32, shared=0):
    used = Resources(registers, shared, 0, 0, thread_bound=bound)
    return with_occupancy(used, "sm_80", threads)


@pytest.mark.parametrize(
    ("before", "now", "is_worse"),
    [
        (rated(2048, 2048, shared=90_000), rated(1024, 1024, shared=90_000), False),
        (rated(512, 512, shared=20_000), rated(128, 512, shared=20_000), False),
        (rated(512, 512, shared=20_000), rated(128, 512, shared=40_000), True),
        (rated(512, 512, shared=20_000), rated(128, 128, shared=20_000), True),
        (rated(1024, 1024, registers=64), rated(896, 1024, registers=65), True),
    ],
    ids=["too-large", "attribute", "attribute-and-more-memory", "new-clause", "more-registers"],
)
def test_a_baseline_that_holds_the_bound_is_rated_for_the_team(tmp_path, before, now, is_worse):
    assert now.occupancy < before.occupancy
    assert bool(compared(tmp_path, report(before), report(now)).findings) == is_worse


def test_a_real_kernel_passes_a_baseline_that_holds_its_bound(tmp_path):
    source = """void step(double *a) {
#pragma omp target teams map(a[0 : 4000]) ompx_attribute(__attribute__((launch_bounds(512))))
{
  double tile[4000];
#pragma omp allocate(tile) allocator(omp_pteam_mem_alloc)
#pragma omp parallel for
  for (int i = 0; i < 4000; i++) tile[i] = a[i];
#pragma omp parallel for
  for (int i = 0; i < 4000; i++) a[i] = tile[3999 - i];
}
}
"""
    write(tmp_path, {"main.c": f"#include <omp.h>\n{source}"})
    check = "check", "--resources", "--compiler", need("clang-19")
    flags = "--", "-foffload-lto", "-fopenmp-extensions"
    omp_lsp(tmp_path, *check, "--write-baseline", "base.json", *flags)
    stored = json.loads((tmp_path / "base.json").read_text())
    cost = stored["kernels"][0]["cost"]
    earlier = rated(512, 512, cost["registers"], cost["shared_bytes"])
    assert (cost["threads"], cost["occupancy"] < earlier.occupancy) == (128, True)
    cost |= {"threads": 512, "occupancy": earlier.occupancy}
    (tmp_path / "base.json").write_text(json.dumps(stored))
    done = omp_lsp(tmp_path, *check, "--baseline", "base.json", *flags)
    assert done.returncode == 0, done.stdout + done.stderr
