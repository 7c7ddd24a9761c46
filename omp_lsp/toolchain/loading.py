"""Whether a compiler's own runtime can load what the CUDA toolkit assembles."""

import re
from collections.abc import Sequence
from pathlib import Path

from omp_lsp.toolchain import gpu
from omp_lsp.toolchain.cache import key
from omp_lsp.toolchain.compiler import Compiler, file_identity
from omp_lsp.toolchain.tools import Tools

_NEW_HEADER_FROM = 13
"""From this CUDA release a cubin's ELF header holds the architecture in another byte."""
_READS_OLD_HEADER = range(18, 21)
"""The LLVM releases whose `libomptarget` checks that byte and knows only its old place."""


def obstacle(
    tools: Tools, compiler: Compiler, flags: Sequence[str], directory: Path = Path("/")
) -> str | None:
    """Why a program that these two build would not reach an NVIDIA GPU."""
    ptxas = gpu.cuda_tool("ptxas", flags, directory)
    if not ptxas or compiler.major not in _READS_OLD_HEADER:
        return None

    def ask() -> int | None:
        """None, which the cache does not count as an answer, if `ptxas` gave none."""
        found = re.search(r"release (\d+)\.", tools.runner.run([ptxas, "--version"]).output)
        return int(found[1]) if found else None

    release = tools.cache.remember(key("cuda release", file_identity(ptxas)), ask)
    if release is None or release < _NEW_HEADER_FROM:
        return None
    return (
        f"LLVM {compiler.major}'s runtime cannot load a cubin from CUDA {release}, so a program "
        "built with the two does not reach the GPU; to run one, name CUDA 12 with "
        "`-- --cuda-path=DIR` or `CUDA_PATH`"
    )
