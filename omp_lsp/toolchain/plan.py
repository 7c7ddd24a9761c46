"""The compiler runs that the driver would start for a unit, ready to be run by us."""

import glob
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from omp_lsp.disk.writing import write_atomically
from omp_lsp.model import Language, Span, Unit, UserError
from omp_lsp.toolchain import gpu
from omp_lsp.toolchain.cache import digest, key
from omp_lsp.toolchain.compiler import Compiler, cc1_jobs, file_identity
from omp_lsp.toolchain.gpu import Vendor
from omp_lsp.toolchain.process import Done
from omp_lsp.toolchain.tools import Tools

_OUR_FLAGS = (
    # Variables keep their names, and locations their columns.
    "-fno-discard-value-names",
    "-gcolumn-info",
    # Errors come in the one form that we read.
    "-fno-color-diagnostics",
    "-fno-caret-diagnostics",
    "-fdiagnostics-format=clang",
    "-fmessage-length=0",
    "-fshow-column",
    "-fshow-source-location",
    "-Qunused-arguments",
    "-Wno-unknown-cuda-version",
    "-Wno-error",
)
_ENVIRONMENT = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "ROCM_PATH", "HIP_DEVICE_LIB_PATH")
_ACTIONS = ("-S", "-emit-llvm", "-emit-llvm-bc", "-emit-obj", "-emit-llvm-uselists")
_PER_FILE = ("-o", "-x", "-main-file-name", "-fopenmp-host-ir-file-path")
_PREFIX_MAPS = ("-fdebug-prefix-map=", "-fdebug-compilation-dir=", "-ffile-compilation-dir=")
_SYSTEM_FOLDER_FLAGS = (
    "-isystem",
    "-internal-isystem",
    "-internal-externc-isystem",
    "-idirafter",
    "-c-isystem",
    "-cxx-isystem",
)
_DRIVER_ERROR = re.compile(r"^\S+: error: (.*)", re.M)
LINK_BUILTIN = "-mlink-builtin-bitcode"
RELATIVE_MARK = "/."
"""Put before the compile's folder, it starts the IR's path of each file with a relative name.

Clang cuts from a file's path what it shares with that folder, and a remark has only the rest.
No path shares more than the root with a folder spelled this way, so remarks keep whole paths.
"""
_NO_GPU_LIBRARIES = ("-nogpulib", "-nocudalib", "--no-offloadlib")
_PTX_VERSIONS = ((120, 87), (100, 86), (90, 80), (0, 78))
"""The PTX that each architecture needs, for when no CUDA is there to tell clang."""


@dataclass(frozen=True)
class Plan:
    compiler: Compiler
    arch: str
    language: Language
    directory: Path
    host: tuple[str, ...]
    device: tuple[str, ...]
    """Arguments of `clang -cc1`, with no action, input or output."""
    lto: bool
    runtime: Path | None
    has_math_library: bool
    borrowed_header: Path | None
    user_folders: tuple[str, ...]
    system_folders: tuple[str, ...]
    """Each ends in a slash, and has its links resolved."""
    libraries: tuple[tuple[str, object], ...]
    """The bitcode that it links, each with its `file_identity`."""
    key: str

    @cached_property
    def vendor(self) -> Vendor:
        return gpu.vendor_of(self.arch)

    @cached_property
    def level(self) -> int:
        """The number that the driver would hand to the link."""
        levels = [word[2:] for word in self.device if re.fullmatch(r"-O(\d|s|z|g|fast)?", word)]
        named = {"": 1, "g": 1, "s": 2, "z": 2, "fast": 3}
        last = levels[-1] if levels else "0"
        return named[last] if last in named else min(int(last), 3)

    @cached_property
    def llvm_options(self) -> tuple[str, ...]:
        """The `-mllvm` options that steer the deciding passes, which the link gets too."""
        options = values(self.device, "-mllvm")
        return tuple(o for o in options if re.match(r"--?(openmp-|attributor|max-heap|inline)", o))

    @cached_property
    def disabled_by(self) -> str | None:
        """The flag that keeps LLVM from converting any kernel."""
        if self.level == 0:
            return "-O0"
        for option in self.llvm_options:
            if re.fullmatch(r"--?openmp-opt-disable(-spmdization)?(=(1|true))?", option):
                return f"-mllvm {option}"
        return None

    @cached_property
    def features(self) -> tuple[str, ...]:
        return tuple(values(self.device, "-target-feature"))


def values(words: Sequence[str], *options: str) -> list[str]:
    return [words[n + 1] for n in range(len(words) - 1) if words[n] in options]


def without(
    words: Sequence[str], pairs: Collection[str], singles: Collection[str] = ()
) -> list[str]:
    kept, rest = [], iter(words)
    for word in rest:
        if word in pairs:
            next(rest, None)
        elif word not in singles:
            kept.append(word)
    return kept


def make_plan(tools: Tools, compiler: Compiler, unit: Unit, arch: str) -> Plan:
    """The same for all units that differ only in their source."""
    runtime = gpu.device_runtime(compiler, arch, unit.flags, unit.directory)
    flags = ["-fopenmp", f"--offload-arch={arch}", *unit.flags, *_OUR_FLAGS]
    borrowed = None if gpu.omp_header(compiler) else gpu.borrowed_omp_header()
    if borrowed:
        flags += ["-idirafter", str(_folder_with_only(tools, borrowed))]
    if unit.lto is not None:
        flags.append("-foffload-lto" if unit.lto else "-fno-offload-lto")
    choices = _library_choices(compiler, unit, arch, runtime)
    name = key(
        "plan",
        compiler.identity,
        (unit.language.value, str(unit.directory), flags, choices),
        [os.environ.get(variable) for variable in _ENVIRONMENT],
        sorted(glob.glob("/usr/lib/gcc/*/*") + glob.glob("/opt/rocm*")),
    )

    def ask() -> tuple[list[str], list[str]]:
        for choice in choices[:-1]:
            # Only a refusal leads on to fewer libraries. A crash must not, as the plan is cached.
            done = _ask_driver(tools, compiler, unit, [*flags, *choice])
            try:
                return _read_jobs(done, compiler, unit, arch, [*flags, *choice])
            except UserError:
                continue
        last = [*flags, *choices[-1]]
        return _read_jobs(_ask_driver(tools, compiler, unit, last), compiler, unit, arch, last)

    host, device = tools.cache.remember(name, ask)
    if not all(map(os.path.exists, values(device, LINK_BUILTIN))):
        host, device = ask()
        tools.cache.put(name, (host, device))
    lto = "-S" not in device
    device = _reusable(device)
    if runtime is None or runtime.suffix != ".bc":
        device = _without_pair(device, LINK_BUILTIN, str(compiler.binary))
        runtime = runtime if lto else None
    libraries = values(device, LINK_BUILTIN)
    identities = tuple((str(p), file_identity(p)) for p in (*libraries, runtime) if p)
    system = (os.path.realpath(unit.directory / f) for f in values(device, *_SYSTEM_FOLDER_FLAGS))
    user = values(device, "-I", "-iquote", "-isystem")
    user += [word[2:] for word in device if word.startswith("-I") and len(word) > 2]
    whole_paths = f"-fdebug-compilation-dir={RELATIVE_MARK}{unit.directory}"
    return Plan(
        compiler,
        arch,
        unit.language,
        unit.directory,
        host=(*_reusable(host), whole_paths),
        device=(*device, whole_paths),
        lto=lto,
        runtime=runtime,
        has_math_library=any("libdevice" in path or "ocml" in path for path in libraries),
        borrowed_header=borrowed,
        user_folders=tuple(dict.fromkeys(os.path.join(unit.directory, f) for f in user)),
        system_folders=tuple(dict.fromkeys(folder + "/" for folder in system)),
        libraries=identities,
        key=key(name, identities),
    )


def _library_choices(
    compiler: Compiler, unit: Unit, arch: str, runtime: Path | None
) -> list[list[str]]:
    """Ways to satisfy the driver's wish for device libraries, from the fullest."""
    vendor = gpu.vendor_of(arch)
    # With no runtime any file will do for the driver; the plan drops it again.
    stand_in = runtime if runtime and runtime.suffix == ".bc" else compiler.binary
    if vendor is Vendor.AMD:
        debian = gpu.rocm_libraries(compiler)
        return [[], *([[f"--rocm-device-lib-path={debian}"]] if debian else []), ["-nogpulib"]]
    path_flag = f"--libomptarget-nvptx-bc-path={stand_in}"
    cuda = gpu.cuda_folder(unit.flags, unit.directory)
    number = int(re.sub(r"\D", "", arch))
    ptx = next(version for least, version in _PTX_VERSIONS if number >= least)
    bare = ["-nogpulib", f"--cuda-feature=+ptx{ptx}"]
    if any(flag in _NO_GPU_LIBRARIES for flag in unit.flags):
        return [[f"--cuda-path={cuda}"] if cuda else bare]
    # `-nogpulib` drops the runtime along with libdevice, and a build without LTO needs it.
    bare += ["--libomptarget-nvptx-bc-path=" + str(stand_in)]
    return [*([[f"--cuda-path={cuda}", path_flag]] if cuda else []), bare]


def _ask_driver(tools: Tools, compiler: Compiler, unit: Unit, flags: list[str]) -> Done:
    """The driver's jobs, or its objection to the flags."""
    mode = "--driver-mode=g++" if unit.language is Language.CXX else "--driver-mode=gcc"
    command = [compiler.command, mode, "-###", *flags, "-c", "-x", unit.language.value, os.devnull]
    done = tools.runner.run(command, unit.directory)
    if done.crashed or (done.status and not _DRIVER_ERROR.search(done.output)):
        raise UserError(f"`{compiler.name}` {done.describe()}; name another with `--compiler`")
    return done


def _read_jobs(
    done: Done, compiler: Compiler, unit: Unit, arch: str, flags: list[str]
) -> tuple[list[str], list[str]]:
    """The host's run and the device's, from the driver's answer."""
    if error := _DRIVER_ERROR.search(done.output):
        if re.search(r"deduce triple|gpu architecture|invalid target ID|offload arch", error[1]):
            raise gpu.unknown_architecture(arch, f"`{compiler.name}`")
        raise UserError(
            f"`{compiler.name}` rejects the flags: {error[1]}; correct them where they are set",
            Span.point(unit.source),
            "compile-error",
        )
    jobs = cc1_jobs(done.output)
    device = [job for job in jobs if "-fopenmp-host-ir-file-path" in job]
    if not device:
        raise UserError(
            f"with these flags `{compiler.name}` compiles nothing for the device; "
            "remove the one that turns OpenMP or offloading off",
            Span.point(unit.source),
            "no-kernels",
        )
    job = device[0]
    runtime = gpu.flag_value(flags, "--libomptarget-nvptx-bc-path")
    if "-S" in job and runtime and flags[-3] == "-nogpulib":
        job = [*job[:-3], LINK_BUILTIN, runtime, *job[-3:]]
    return jobs[0], job


def _reusable(job: list[str]) -> list[str]:
    words = without(job[1:-1], _PER_FILE, _ACTIONS)
    return [word for word in words if not word.startswith(_PREFIX_MAPS)]


def _without_pair(words: list[str], option: str, value: str) -> list[str]:
    places = {n for n in range(len(words) - 1) if words[n] == option and words[n + 1] == value}
    return [word for n, word in enumerate(words) if n not in places and n - 1 not in places]


def _folder_with_only(tools: Tools, header: Path) -> Path:
    """The header's own folder would lend the rest of another clang's headers too."""
    data = header.read_bytes()
    copy = tools.cache.folder / "include" / digest(data) / header.name
    if not copy.is_file() or copy.read_bytes() != data:
        write_atomically(copy, data)
    return copy.parent
