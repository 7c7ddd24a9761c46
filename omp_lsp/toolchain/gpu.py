"""Architectures, and the libraries and tools that each vendor's code needs."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from enum import Enum
from pathlib import Path

from omp_lsp.model import UserError
from omp_lsp.toolchain.compiler import Compiler, search_path

_NVIDIA_EXTRA = ("nvidia-cuda-nvcc", "nvidia-cuda-runtime", "nvidia-nvvm")
INSTALL_NVIDIA = shlex.join([sys.executable, "-m", "pip", "install", *_NVIDIA_EXTRA])
INSTALL_ROCM = "sudo apt-get install rocm-device-libs"
_LIBDEVICE = "nvvm/libdevice/libdevice.10.bc"
_ROCM_LIBRARIES = ("usr/lib/*/amdgcn/bitcode", "usr/lib/llvm-{major}/lib/clang/*/amdgcn/bitcode")


class Vendor(Enum):
    NVIDIA = ("nvptx", "nvptx64-nvidia-cuda", "cubin", "ptx")
    AMD = ("amdgpu", "amdgcn-amd-amdhsa", "hsaco", "s")

    def __init__(self, word: str, triple: str, binary: str, assembly: str) -> None:
        self.word = word
        self.triple = triple
        self.binary_suffix = binary
        self.assembly_suffix = assembly


def unknown_architecture(arch: str, whose: str = "clang") -> UserError:
    return UserError(
        f"{whose} does not know the architecture `{arch}`; "
        "name one such as `sm_80` (NVIDIA) or `gfx90a` (AMD) with `--arch`"
    )


def vendor_of(arch: str) -> Vendor:
    if re.fullmatch(r"sm_\d+[a-z]?", arch):
        return Vendor.NVIDIA
    if re.fullmatch(r"gfx[\w-]+(:[\w+-]+)*", arch):
        return Vendor.AMD
    raise unknown_architecture(arch)


def processor(arch: str) -> str:
    """An AMD target ID without its features."""
    return arch.split(":")[0]


def flag_value(flags: Sequence[str], *names: str) -> str | None:
    prefixes = tuple(f"{name}=" for name in names)
    values = [flag.partition("=")[2] for flag in flags if flag.startswith(prefixes)]
    return values[-1] if values else None


def device_runtime(
    compiler: Compiler, arch: str, flags: Sequence[str] = (), directory: Path = Path("/")
) -> Path | None:
    """The OpenMP device runtime, as bitcode or as an archive of it."""
    vendor = vendor_of(arch)
    spellings = (vendor.word, vendor.triple.split("-")[0])
    named = flag_value(flags, *(f"--libomptarget-{word}-bc-path" for word in spellings))
    if named and (directory / named).is_file():
        return directory / named
    own = [compiler.prefix / "lib", compiler.prefix / "lib64"]
    listed = [Path(p) for p in os.environ.get("LIBRARY_PATH", "").split(os.pathsep) if p[:1] == "/"]
    stem = f"libomptarget-{vendor.word}"
    names = (f"{stem}-{processor(arch)}.bc", f"{stem}.bc", f"{vendor.triple}/{stem}.bc")
    for folder in [directory / named] if named else [*own, *listed]:
        for name in (*names, f"{vendor.triple}/libompdevice.a"):
            if (folder / name).is_file():
                return folder / name
    return None


def _cuda_folders() -> Iterator[Path]:
    """The user's toolkit first, as clang would find it, then NVIDIA's wheels."""
    for variable in ("CUDA_PATH", "CUDA_HOME"):
        if os.path.isabs(os.environ.get(variable, "")):
            yield Path(os.environ[variable])
    if ptxas := shutil.which("ptxas", path=search_path()):
        yield Path(ptxas).resolve().parent.parent
    yield from map(Path, ("/usr/local/cuda", "/usr/lib/cuda"))
    for entry in filter(os.path.isabs, sys.path):
        yield from sorted(Path(entry).glob("nvidia/cu[0-9]*"), reverse=True)


def cuda_folder(flags: Sequence[str] = (), directory: Path = Path("/")) -> Path | None:
    """A folder fit for `--cuda-path`. One named in the flags is the only one tried."""
    named = flag_value(flags, "--cuda-path")
    folders = _cuda_folders() if named is None else [directory / named]
    return next((folder for folder in folders if (folder / _LIBDEVICE).is_file()), None)


def cuda_tool(name: str, flags: Sequence[str] = (), directory: Path = Path("/")) -> Path | None:
    if (folder := cuda_folder(flags, directory)) and os.access(folder / "bin" / name, os.X_OK):
        return folder / "bin" / name
    if (named := flag_value(flags, "--cuda-path")) is not None:
        found = shutil.which(name, path=directory / named / "bin")
    else:
        found = shutil.which(name, path=search_path())
    return Path(found) if found else None


def rocm_libraries(compiler: Compiler) -> Path | None:
    """Debian's ROCm device libraries, which clang does not find by itself."""
    for pattern in reversed(_ROCM_LIBRARIES):
        for folder in Path("/").glob(pattern.format(major=compiler.major)):
            if (folder / "ocml.bc").is_file():
                return folder
    return None


def omp_header(compiler: Compiler) -> Path | None:
    folders = (compiler.resources / "include", compiler.prefix / "include")
    return next((folder / "omp.h" for folder in folders if (folder / "omp.h").is_file()), None)


def borrowed_omp_header() -> Path | None:
    """Debian's `libomp-N-dev` packages conflict, so only one clang has an `omp.h`."""
    return max(Path("/usr/lib").glob("llvm-*/lib/clang/*/include/omp.h"), default=None)
