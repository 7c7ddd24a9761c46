"""Our occupancy against the vendors' worked examples, NVIDIA's calculator and LLVM's back end."""

import itertools
import re

import pytest

from omp_lsp.analysis.cost.hardware import MULTIPROCESSORS
from omp_lsp.analysis.cost.occupancy import with_occupancy
from omp_lsp.model import Limiter, Resources
from tests.support.real_build import llvm_folder, run
from tests.support.tools import kept_wheel, need


def occupancy(arch, threads, registers, shared=0, **more):
    found = with_occupancy(Resources(registers, shared, **more), arch, threads)
    return found.occupancy, found.limited_by


@pytest.mark.parametrize(
    ("arch", "threads", "registers", "scalars", "expected"),
    [
        # CUDA C++ Best Practices Guide, "Calculating Occupancy"
        ("sm_70", 128, 32, None, (1, Limiter.WARPS)),
        ("sm_70", 128, 37, None, (0.75, Limiter.REGISTERS)),
        ("sm_70", 320, 37, None, (0.625, Limiter.REGISTERS)),
        # CUDA C++ Programming Guide, "Multiprocessor Level": two blocks, and then one
        ("sm_61", 512, 64, None, (0.5, Limiter.REGISTERS)),
        ("sm_61", 512, 65, None, (0.25, Limiter.REGISTERS)),
        # AMD lab notes, "Register pressure in AMD CDNA2 GPUs": 4, 4, 5 and 5 waves of 8
        ("gfx90a", 256, 102, 98, (4 / 8, Limiter.REGISTERS)),
        ("gfx90a", 256, 100, 98, (4 / 8, Limiter.REGISTERS)),
        ("gfx90a", 256, 96, 94, (5 / 8, Limiter.REGISTERS)),
        ("gfx90a:xnack+", 256, 94, 86, (5 / 8, Limiter.REGISTERS)),
    ],
)
def test_the_vendors_worked_examples(arch, threads, registers, scalars, expected):
    assert occupancy(arch, threads, registers, scalar_registers=scalars) == expected


def test_each_limit_is_named():
    assert occupancy("sm_80", 128, 32, 40_000) == (0.25, Limiter.SHARED_MEMORY)
    assert occupancy("sm_90a", 32, 32) == (0.5, Limiter.TEAMS)
    assert occupancy("sm_86", 1024, 32) == (2 / 3, Limiter.WARPS)
    assert occupancy("gfx90a", 256, 32, scalar_registers=106) == (7 / 8, Limiter.SCALAR_REGISTERS)


def test_what_is_not_known_gives_no_guess():
    assert occupancy("sm_52", 128, 32) == occupancy("gfx1250", 128, 32) == (None, None)
    assert occupancy("sm_80", None, 32) == occupancy("sm_80", 128, None) == (None, None)
    assert occupancy("gfx1100", 256, 32, warp_size=64) == (None, None)
    assert Resources(32).spoken_occupancy == "unknown"


CALCULATOR = """
#include <cstdio>
#include <cuda_occupancy.h>
int main() {
  int number, warps, shared, reserved, threads, registers, used;
  FILE *cases = fopen("cases", "r");
  while (fscanf(cases, "%d %d %d %d %d %d %d", &number, &warps, &shared, &reserved, &threads,
                &registers, &used) == 7) {
    cudaOccDeviceProp device;
    device.computeMajor = number / 10, device.computeMinor = number % 10;
    device.maxThreadsPerBlock = 1024, device.maxThreadsPerMultiprocessor = warps * 32;
    device.regsPerBlock = device.regsPerMultiprocessor = 65536;
    device.warpSize = 32, device.numSms = 1;
    device.sharedMemPerBlock = device.sharedMemPerBlockOptin = 49152;
    device.sharedMemPerMultiprocessor = shared, device.reservedSharedMemPerBlock = reserved;
    cudaOccFuncAttributes kernel;
    kernel.maxThreadsPerBlock = 1024, kernel.numRegs = registers, kernel.sharedSizeBytes = used;
    cudaOccDeviceState state;
    cudaOccResult result;
    if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state, threads, 0))
      return 1;
    printf("%d\\n", result.activeBlocksPerMultiprocessor);
  }
}
"""


def test_nvidias_calculator_agrees_on_every_architecture(tmp_path):
    """It knows the steps and the limit on blocks itself, and is told the warps and the memory."""
    headers = kept_wheel("cu13") / "include"
    units = {arch: unit for arch, unit in MULTIPROCESSORS.items() if arch.startswith("sm_")}
    sizes, registers = (1, 32, 96, 128, 320, 1024), (14, 32, 33, 37, 64, 72, 129, 255)
    cases = list(itertools.product(units, sizes, registers, (0, 1160, 8200, 45_000)))
    lines = (
        f"{arch[3:]} {unit.warps} {unit.shared_bytes} {unit.reserved_shared_bytes} {a} {b} {c}\n"
        for arch, a, b, c in cases
        if (unit := units[arch])
    )
    (tmp_path / "cases").write_text("".join(lines))
    (tmp_path / "main.cpp").write_text(CALCULATOR)
    run([need("clang++-19"), f"-I{headers}", "main.cpp"], tmp_path)
    blocks = map(int, run(["./a.out"], tmp_path).stdout.split())
    for case, count in zip(cases, blocks, strict=True):
        assert occupancy(*case)[0] == count * -(-case[1] // 32) / units[case[0]].warps, case


OLDER = ["gfx906", "gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1102"]
NEWER = ["gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153", "gfx1200", "gfx1201"]


@pytest.mark.parametrize("arch", OLDER + NEWER)
def test_llvms_back_end_agrees_for_amd(tmp_path, arch):
    """With one wave for each SIMD in a team, waves that fit and teams that fit are the same."""
    unit = MULTIPROCESSORS[arch]
    threads = 4 * unit.warp_size
    size = f'"amdgpu-flat-work-group-size"="{threads},{threads}"'
    cases = itertools.product((8, 41, 65, 97, 130, 200), (20, 90, 100), (4, 10_240, 40_960))
    kernels = (
        f"@m{n} = addrspace(3) global [{shared} x i8] undef\n"
        f"define amdgpu_kernel void @k{n}() {size} {{\n"
        f"  store volatile i8 0, ptr addrspace(3) @m{n}\n"
        f'  call void asm sideeffect "", "~{{v{vectors - 1}}},~{{s{scalars - 1}}}"()\n'
        "  ret void\n}\n"
        for n, (vectors, scalars, shared) in enumerate(cases)
    )
    (tmp_path / "k.ll").write_text("".join(kernels))
    llvm = llvm_folder("clang-22" if arch == "gfx1153" else "clang-19")
    command = [llvm / "bin/llc", "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={arch}"]
    assembly = run([*command, "k.ll", "-o", "-"], tmp_path).stdout

    def figures(name):
        return [int(each) for each in re.findall(rf"{name}: +(\d+)", assembly)]

    names = (r"\.vgpr_count", r"\.sgpr_count", r"\.group_segment_fixed_size", "; Occupancy")
    rows = list(zip(*map(figures, names), strict=True))
    assert len(rows) == 54
    for vectors, scalars, shared, waves in rows:
        ours, _ = occupancy(arch, threads, vectors, shared, scalar_registers=scalars)
        assert ours == waves * 4 / unit.warps, (vectors, scalars, shared)
