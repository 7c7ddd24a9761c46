"""What every step of one run needs."""

from dataclasses import dataclass

from omp_lsp.toolchain.cache import Cache
from omp_lsp.toolchain.files import Files
from omp_lsp.toolchain.process import Runner


@dataclass(frozen=True, slots=True)
class Tools:
    runner: Runner
    cache: Cache
    files: Files
