"""What the vendors' tools say of each kernel in a build by clang's own driver."""

import re
import tempfile
from pathlib import Path

from tests.support.real_build import link_flags, llvm_folder, offload_command, run

NAMES = ("registers", "shared_bytes", "stack_bytes", "spills")


def real_figures(folder, arch, *flags, clang="clang-19"):
    """The values of `NAMES`, by the function that holds each kernel."""
    command = [*offload_command(clang, arch), *flags, *sorted(Path(folder).glob("*.c"))]
    with tempfile.TemporaryDirectory() as work:
        log = run([*command, *link_flags(clang), "-v", "-Wl,--save-temps"], work).stderr
        return _amd(work) if arch.startswith("gfx") else _nvidia(log)


def _function(symbol):
    return re.fullmatch(r"__omp_offloading_\w+?_\w+?_(\w+)_l\d+", symbol)[1]


def _nvidia(log):
    spills = dict(re.findall(r"properties for (__omp_off\w+)\n.* (\d+) bytes spill stores", log))
    linked = (
        r"properties for '(__omp_off\w+)':\n.*used (\d+) registers.* (\d+) stack, (\d+) bytes smem"
    )
    return {
        _function(symbol): (int(registers), int(shared), int(stack), int(spills[symbol]))
        for symbol, registers, stack, shared in re.findall(linked, log)
    }


def _amd(work):
    (image,) = Path(work).glob("*.img")
    notes = run([llvm_folder() / "bin/llvm-readelf", "--notes", image], work).stdout
    found = {}
    for entry in re.split(r"^  - ", notes, flags=re.MULTILINE):
        fields = dict(re.findall(r"^    \.(\w+): +(\S+)", entry, re.MULTILINE))
        if "name" in fields:
            names = ("vgpr_count", "group_segment_fixed_size", "private_segment_fixed_size")
            spills = int(fields["sgpr_spill_count"]) + int(fields["vgpr_spill_count"])
            found[_function(fields["name"])] = (*(int(fields[name]) for name in names), spills)
    return found


def figures(resources):
    return tuple(resources[name] for name in NAMES)
