"""What clang's own driver makes of a program. It shares no logic with the product."""

import re
import shlex
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.support.tools import cuda_12, need

_REMARKS = ("-Rpass=openmp-opt", "-Rpass-missed=openmp-opt", "-Rpass-analysis=openmp-opt")
_MODE = re.compile(
    r"^@(\w+)_kernel_environment = [^{]*\{[^{]*\{ i8 (\d), i8 \d, i8 (\d),", re.MULTILINE
)
_MACHINE = re.compile(r"(\w+\.\w+):(\d+):\d+: .*\[OMP13([012])\]")


@dataclass
class RealBuild:
    ir: str
    """The device's IR after the last pass."""
    log: str
    verdicts: dict
    """(mode, state machine) by (function, line)."""


def llvm_folder(clang="clang-19"):
    return Path(need(clang)).resolve().parent.parent


def is_current(clang):
    """From LLVM 21 on, the driver finds the runtime and links it by itself."""
    return (llvm_folder(clang) / "lib/nvptx64-nvidia-cuda").is_dir()


def offload_command(clang="clang-19", arch="sm_80"):
    """The start of a user's compile or link line."""
    command = [need(clang), "-O2", "-fopenmp", f"--offload-arch={arch}"]
    if arch.startswith("gfx"):
        return command if is_current(clang) else [*command, "-nogpulib"]
    command += [f"--cuda-path={cuda_12()}", "-Wno-unknown-cuda-version", "-Qunused-arguments"]
    if is_current(clang):
        return command
    return [*command, f"--libomptarget-nvptx-bc-path={llvm_folder(clang)}/lib"]


def link_flags(clang="clang-19"):
    libraries = llvm_folder(clang) / "lib"
    runtime = [] if is_current(clang) else ["-lomptarget.devicertl"]
    return [f"-L{libraries}", f"-Wl,-rpath,{libraries}", *runtime, "-lm"]


def run(command, folder, check=True):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert not (check and done.returncode), done.stderr
    return done


def real_build(folder, lto=True, arch="sm_80", flags=(), clang="clang-19"):
    sources = sorted(p for p in Path(folder).iterdir() if p.suffix in (".c", ".cpp"))
    command = [*offload_command(clang, arch), *_REMARKS, *flags]
    with tempfile.TemporaryDirectory() as work:
        ir, log = _linked(command, sources, work, clang) if lto else _apart(command, sources, work)
    return RealBuild(ir, log, _verdicts(ir, log))


def _linked(command, sources, work, clang):
    command = [*command, "-foffload-lto"]
    run([*command, "-c", *sources], work)
    objects = [f"{source.stem}.o" for source in sources]
    saving, stage = (
        ("--save-temps", "precodegen") if is_current(clang) else ("-Wl,--save-temps", "postopt")
    )
    # A link that lacks `main` or a device function has saved its IR by the time it fails.
    link = run([*command, *objects, saving, *link_flags(clang)], work, check=False)
    saved = list(Path(work).glob(f"*.{stage}.bc"))
    assert saved, link.stderr
    ir = run([llvm_folder(clang) / "bin/llvm-dis", *saved, "-o", "-"], work).stdout
    return ir, link.stderr + link.stdout


def _apart(command, sources, work):
    """`-c` ends in assembly, so its two compiler runs are repeated with IR as the result."""
    ir = log = ""
    for source in sources:
        plan = run([*command, "-###", "-c", source], work).stderr
        host, device = [shlex.split(line) for line in plan.splitlines() if '"-cc1"' in line][:2]
        run([*host, "-o", "host.bc"], work)
        device = ["-emit-llvm" if word == "-S" else word for word in device]
        done = run([*device, "-fopenmp-host-ir-file-path", "host.bc", "-o", "-"], work)
        ir, log = ir + done.stdout, log + done.stderr
    return ir, log


def _verdicts(ir, log):
    """Kernels must differ in their lines, since a remark names no function."""
    kinds = ("none", "custom", "fallback")
    machines = {int(line): kinds[int(digit)] for _, line, digit in _MACHINE.findall(log)}
    verdicts = {}
    for symbol, runtime_machine, mode in _MODE.findall(ir):
        name, line = re.fullmatch(r"__omp_offloading_\w+?_\w+?_(\w+)_l(\d+)", symbol).groups()
        machine = "runtime" if runtime_machine == "1" else machines.get(int(line), "none")
        modes = {"1": ("generic", machine), "2": ("spmd", None), "3": ("spmdized", None)}
        verdicts[name, int(line)] = modes[mode]
    return verdicts
