"""Whether a compiler's own `libomptarget` accepts a binary, judged by the ELF header as it does.

The checks are those of `checkMachine` in LLVM's offload plugins.
"""

from omp_lsp.toolchain.compiler import Compiler

HEADER_SIZE = 64
NEW_HEADER_FROM_SM = 100
_ABI_VERSION, _MACHINE, _FLAGS = 8, slice(18, 20), slice(48, 52)
_CUDA = 190
_OLD_CUBIN = 7
"""The ABI version up to which the architecture is the lowest byte of a cubin's flags."""
_CHECKS_HEADERS, _READS_NEW_CUBINS = (18,), (21,)
_READS_NEW_CUBINS_BEFORE_SM_100 = (21, 1, 2)


def accepts(compiler: Compiler, header: bytes) -> bool:
    if not header.startswith(b"\x7fELF") or len(header) < HEADER_SIZE:
        return False
    is_cubin = int.from_bytes(header[_MACHINE], "little") == _CUDA
    if not is_cubin or header[_ABI_VERSION] <= _OLD_CUBIN:
        return True
    needed = _READS_NEW_CUBINS if _needs_new_header(header) else _READS_NEW_CUBINS_BEFORE_SM_100
    return not _CHECKS_HEADERS <= tuple(map(int, compiler.version.split("."))) < needed


def obstacle(compiler: Compiler, binary: bytes) -> str | None:
    """Why a program with this binary would not reach the GPU."""
    if accepts(compiler, binary):
        return None
    kind = "for `sm_100` or later" if _needs_new_header(binary) else "from CUDA 13 or later"
    return f"LLVM {compiler.major}'s runtime cannot load a cubin {kind}"


def _needs_new_header(header: bytes) -> bool:
    """CUDA 12 writes the new header from `sm_100` on, and CUDA 13 for every architecture."""
    return (int.from_bytes(header[_FLAGS], "little") >> 8) & 0xFF >= NEW_HEADER_FROM_SM
