"""How to get what is missing, in words that fit this machine and this compiler's origin."""

import os
import re
import shutil
from pathlib import Path

CLUSTERS = "docs/clusters.md"
_CLANG_PACKAGES = "clang-19 clang-tools-19 lld-19 llvm-19 libomp-19-dev"
_CONDA_PACKAGES = {"llvm": "llvm-tools", "lld": "lld", "libomp": "llvm-openmp"}
_CONDA_CLANG = "conda create -n llvm -c conda-forge clangxx lld llvm-tools llvm-openmp"
CONDA_CUDA = "conda install -c conda-forge cuda-nvcc=12.9  # or `module load` a CUDA 12"
CONDA_ROCM = "conda install -c conda-forge rocm-device-libs"
_MODULES = "module avail llvm rocm  # on a cluster; then `module load` one"


def apt(packages: str) -> str | None:
    """None on a system that has no apt."""
    if not shutil.which("apt-get", path="/usr/bin"):
        return None
    return f"{'sudo ' if os.geteuid() else ''}apt-get install {packages}"


def is_debians(prefix: Path) -> bool:
    return re.fullmatch(r"/usr/lib/llvm-\d+", str(prefix)) is not None


def getting_clang() -> list[str]:
    """Commands that each lead to a clang."""
    return [_MODULES, *_as_root(_CLANG_PACKAGES), f"{_CONDA_CLANG}  # no device runtime"]


def getting_runtime(debians_release: int | None) -> list[str]:
    """Commands that each lead to a clang with a device runtime, or add one to Debian's."""
    packages = f"libomp-{debians_release}-dev" if debians_release else _CLANG_PACKAGES
    return [_MODULES, *_as_root(packages)]


def getting_rocm(from_debian: bool) -> list[str]:
    """Commands that each lead to ROCm's device libraries."""
    debian = apt("rocm-device-libs") if from_debian else None
    return ["module avail rocm  # on a cluster", CONDA_ROCM, *([debian] if debian else [])]


def _as_root(packages: str) -> list[str]:
    command = apt(packages)
    return [f"{command}  # without root, unpack them as {CLUSTERS} shows"] if command else []


def install_clang() -> str:
    """The same as `getting_clang`, for the end of a message."""
    command = apt(_CLANG_PACKAGES)
    without_root = "`omp-lsp doctor` lists ways that need no root"
    return f"install one: {command} ({without_root})" if command else f"install one; {without_root}"


def adding(part: str, prefix: Path, major: int) -> str | None:
    """The command that adds `llvm`, `lld` or `libomp` to the LLVM in `prefix`, if one is known."""
    if (prefix / "conda-meta").is_dir():
        return f"conda install -c conda-forge {_CONDA_PACKAGES[part]}={major}"
    if is_debians(prefix):
        return apt(f"libomp-{major}-dev" if part == "libomp" else f"{part}-{major}")
    return None


def add_part(part: str, prefix: Path, major: int) -> str:
    """The same as `adding`, for the end of a message."""
    command = adding(part, prefix, major)
    return f"install it: {command}" if command else "name a complete LLVM with `--compiler`"
