"""Which of the files that a source includes are the user's to edit."""

import os
from collections.abc import Iterable
from pathlib import Path

from omp_lsp.disk.paths import ancestors, repository_of, within

_PROJECT_MARKS = (
    ".omp-lsp.toml",
    "CMakeLists.txt",
    "GNUmakefile",
    "Makefile",
    "compile_commands.json",
    "compile_flags.txt",
    "configure.ac",
    "meson.build",
)
_SOURCE_FOLDERS = ("src", "source")


class Ownership:
    """Tells a library's headers from those of the project that one source belongs to."""

    def __init__(self, source: Path, named: Iterable[Path]) -> None:
        """`named` are the folders that the user works in, or asked about."""
        self._source = str(source)
        self._repository = repository_of(source.parent)
        self._tops = [self._repository or _top_of_project(str(source.parent)), *map(str, named)]
        self._known: dict[Path, bool] = {}

    def is_library(self, header: Path) -> bool:
        """Whether it lies outside the project, in a checkout of its own, or in a build folder."""
        if header.parent not in self._known:
            self._known[header.parent] = self._is_foreign(str(header.parent))
        return self._known[header.parent]

    def _is_foreign(self, folder: str) -> bool:
        if not any(within(folder, top) for top in self._tops):
            return True
        apart = [each for each in ancestors(folder) if not within(self._source, each)]
        return any(os.path.exists(f"{each}/.git") or _is_build_folder(each) for each in apart)


def _is_build_folder(folder: str) -> bool:
    """CMake fetches dependencies into it, and writes its headers anew."""
    return os.path.exists(f"{folder}/CMakeCache.txt") and not os.path.exists(
        f"{folder}/CMakeLists.txt"
    )


def _top_of_project(folder: str) -> str:
    """With no repository to go by: the outermost folder that holds a build's own file."""
    top = folder
    for each in ancestors(folder):
        if os.path.basename(each) in _SOURCE_FOLDERS and top == folder:
            top = os.path.dirname(each)
        elif within(top, each) and any(os.path.exists(f"{each}/{m}") for m in _PROJECT_MARKS):
            top = each
    return top
