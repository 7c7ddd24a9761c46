"""Real clangs, placed as other people's installations are. A driver looks beside its own file."""

import atexit
import functools
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.tools import REPOSITORY, missing, need

NVPTX, AMDGCN = "nvptx64-nvidia-cuda", "amdgcn-amd-amdhsa"
_FIND_THEIR_OWN_FOLDER = ("clang", "clang-linker-wrapper", "clang-nvlink-wrapper")


def debians(release):
    return Path(need(f"clang-{release}")).resolve().parent.parent


def kept(path):
    """A file or folder that `make test` keeps in .tools/."""
    found = REPOSITORY / ".tools" / path
    return found.resolve() if found.exists() else missing(path)


def link_all(folder, targets):
    folder.mkdir(parents=True, exist_ok=True)
    for target in targets:
        if not (folder / target.name).exists():
            (folder / target.name).symlink_to(target)


def place_clang(release, prefix):
    """Debian's clang under another prefix, with no device runtime. Gives the driver's path."""
    source, programs = debians(release), prefix / "bin"
    programs.mkdir(parents=True)
    for name in _FIND_THEIR_OWN_FOLDER:
        shutil.copy(source / "bin" / name, programs)
    for name in ("clang++", f"clang-{release}"):
        (programs / name).symlink_to("clang")
    link_all(programs, (source / "bin").iterdir())
    headers = f"lib/clang/{release}/include"
    link_all(prefix / headers, (source / headers).iterdir())
    if release == 22:
        link_all(prefix / headers, kept(f"libomp-22/usr/lib/llvm-22/{headers}").iterdir())
    link_all(prefix / "lib", source.glob("lib/libclang-cpp.so*"))
    # The tests link executables and never start them, so any release's host libraries do.
    link_all(prefix / "lib", (debians(19) / "lib" / n for n in ("libomp.so", "libomptarget.so")))
    return str(programs / f"clang-{release}")


def archive(path, members):
    path.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run([debians(22) / "bin/llvm-ar", "qcs", path, *members], check=True)


def add_runtime_22(prefix, triple):
    """Under `lib/<gpu triple>/`, where LLVM 21 and later install it."""
    runtime = kept(f"runtime-22/libomptarget-{'nvptx' if triple == NVPTX else 'amdgpu'}.bc")
    archive(prefix / "lib" / triple / "libompdevice.a", [runtime])
    shutil.copy(runtime, prefix / "lib" / triple)


def place_complete_22(prefix):
    """As LLVM's own build installs it for both vendors, with ROCm's libraries where it looks."""
    clang = place_clang(22, prefix)
    for triple in (NVPTX, AMDGCN):
        add_runtime_22(prefix, triple)
    link_all(prefix / "lib/clang/22/lib", [kept("rocm/lib/amdgcn")])
    return clang


@functools.cache
def complete_22():
    """The path of a clang 22 that has its device runtime, which Debian's lacks."""
    prefix = Path(tempfile.mkdtemp(prefix="llvm-22-")).resolve()
    atexit.register(shutil.rmtree, prefix, ignore_errors=True)
    return place_complete_22(prefix)
