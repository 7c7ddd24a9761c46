"""What a build's own command lacks. A plan looks in more places than clang's driver does."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from omp_lsp.model import Unit
from omp_lsp.model.patterns import lazy
from omp_lsp.toolchain import driver
from omp_lsp.toolchain.device_libraries import LINK_BUILTIN
from omp_lsp.toolchain.gpu import Vendor
from omp_lsp.toolchain.plan import Plan
from omp_lsp.toolchain.tools import Tools

_NO_VENDOR_LIBRARY = lazy(r"cannot find (ROCm device library|libdevice|CUDA installation)")


class Unfound(NamedTuple):
    what: str
    flag: str
    """Shows the driver where the plan found it."""


def lacks(tools: Tools, plan: Plan, unit: Unit) -> Iterator[Unfound]:
    """Yields what the plan has, and the driver does not find with the unit's flags alone."""
    flags = ["-fopenmp", f"--offload-arch={plan.arch}", *unit.flags]
    if unit.lto is not None:
        flags.append("-foffload-lto" if unit.lto else "-fno-offload-lto")
    jobs = driver.ask_jobs(tools, plan.compiler, unit, flags)
    if _NO_VENDOR_LIBRARY.match(jobs.objection or "") and (lack := _vendor_library(plan)):
        yield lack
        # The driver looks for the runtime only once it has the vendor's library.
        jobs = driver.ask_jobs(tools, plan.compiler, unit, [*flags, lack.flag])
    if jobs.lacks_runtime and plan.runtime:
        flag = f"--libomptarget-{plan.vendor.word}-bc-path={plan.runtime.parent}"
        yield Unfound("its device runtime", flag)


def _vendor_library(plan: Plan) -> Unfound | None:
    if plan.vendor is Vendor.NVIDIA:
        return Unfound("CUDA", f"--cuda-path={plan.cuda.folder}") if plan.cuda.folder else None
    linked = driver.values(plan.device, LINK_BUILTIN)
    folder = next((os.path.dirname(path) for path in linked if "ocml" in path), None)
    return (
        Unfound("ROCm's device libraries", f"--rocm-device-lib-path={folder}") if folder else None
    )
