"""What a project may ask of the compiler before the user trusts it: nothing that runs its code.

Flags pass by allow-list, since each release of clang adds ways to load or run something.
"""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass

from omp_lsp.disk.paths import ancestors, within
from omp_lsp.model.patterns import lazy
from omp_lsp.project.arguments.options import DATA_PATHS, INCLUDE_FILES, TOOL_PATHS, Option, parse

HOW_TO_TRUST = (
    "if you trust this project, pass `--trust-project` or set `trust-project` in your editor"
)

_PLAIN = lazy(
    r"""-(O\w*|w|[fmW][\w+-]+|std|stdlib|pthread|ansi|undef|trigraphs|pedantic|no-pedantic
        |no(gpu|cuda)(lib|inc)|(no)?gpulibc|nolibc|nostd(lib)?inc(\+\+)?|nobuiltininc|no-canonical-prefixes)
      |--(target|ansi|pedantic|cuda-feature|cuda-path-ignore-env|(no-)?cuda-noopt-device-debug
        |no-cuda-version-check|no-default-config|(no-)?offload(lib|-inc|-new-driver)
        |(no-)?system-header-prefix|gpu-max-threads-per-block)""",
    re.VERBOSE,
)
_RUNS_CODE = lazy(r"-f.*(plugin|distributor|use-ld|use-lipo|via-llvm)|-mmlir|-multi-lib")
_PLAIN_VALUE = lazy(r"(\w[\w.,:=+-]*)?")
_FRONT_END = lazy(
    r"""-(O\w|[DU]\w[^\0]*|W[\w=+-]+|disable-O0-optnone|disable-llvm-(passes|optzns)
        |(no-)?(opaque-pointers|enable-noundef-analysis)|fcuda-allow-variadic-functions
        |fopenmp-(assume|cuda|target|optimistic|enable|version)[\w=-]*|fallow-half[\w-]*
        |fnative-half[\w-]*|f(no-)?(builtin|inline|unroll|exceptions|cxx-exceptions)[\w-]*
        |mcode-object-version=\w+|target-feature)|[+-](ptx\d+|xnack|sramecc)""",
    re.VERBOSE,
)
_BACK_END = lazy(
    r"""--?(?![\w-]*(print|dump|file|dir\b|path|output|dot|view|load|plugin|debug|log|trace))
        (openmp|attributor|inline|inlinehint|unroll|amdgpu|nvptx|vectorize|slp|licm|enable|disable
        |force|max|pragma-unroll|simplifycfg|capture-tracking)(-[\w-]+)?(=[\w+-]+)?""",
    re.VERBOSE,
)
_PTXAS = lazy(r"-v|--verbose|-O\d|--?(maxrregcount|fmad|dlcm|opt-level)=\w+|--?warn[\w-]+")


@dataclass(frozen=True, slots=True)
class TrustBoundary:
    """The folders whose content came with the project."""

    folders: tuple[str, ...]

    @classmethod
    def around(cls, folders: Iterable[str], working: str) -> "TrustBoundary":
        """The folders, the checkouts that hold them, and the working folder."""
        named = set(folders)
        above = {parent for folder in (*named, working) for parent in ancestors(folder)}
        checkouts = {parent for parent in above if os.path.lexists(f"{parent}/.git")}
        # These two hold everything, the user's own compilers included.
        wide = {"/", os.path.realpath(os.path.expanduser("~"))}
        return cls(tuple(sorted(named | (checkouts | {working}) - wide)))

    def holds(self, path: str) -> bool:
        """By its spelling, or by where any link along it leads."""
        spellings = {os.path.normpath(path), *map(os.path.realpath, ancestors(path.rstrip("/")))}
        # /proc/self/cwd is the project for the compiler, though not for us.
        folders = (*self.folders, "/proc", "/dev")
        if ".." in path.split("/"):
            spellings = {os.path.normpath(path), os.path.realpath(path)}
        return any(within(spelling, folder) for spelling in spellings for folder in folders)

    def allows(self, option: Option) -> bool:
        """Whether an option, with its path made absolute, loads and runs nothing of the project."""
        name, value = option.name, option.value
        # Each step of the compiler expands a word that starts with `@`, even one that the
        # driver split off for it: `-I@file` loads any plugin that the file names.
        if value.startswith("@") or "@" in name:
            return False
        if name in ("-D", "-U") or name in DATA_PATHS or name in INCLUDE_FILES:
            return not value.startswith("-")
        if name in TOOL_PATHS:
            other_program = name == "--ptxas-path" and os.path.basename(value) != "ptxas"
            places = (value, f"{value}/bin", f"{value}/usr", f"{value}/lib")
            return os.path.isabs(value) and not other_program and not any(map(self.holds, places))
        if name == "-Xclang":
            return bool(_FRONT_END.fullmatch(value))
        if name == "-mllvm":
            return bool(_BACK_END.fullmatch(value))
        if name == "-Xcuda-ptxas":
            return bool(_PTXAS.fullmatch(value))
        if is_forwarder(name):
            inner = parse([value])[0]
            return inner.name not in TOOL_PATHS and bool(inner.name) and self.allows(inner)
        return (
            (option.joint != " " or name in ("-mthread-model", "-meabi"))
            and bool(_PLAIN.fullmatch(name) and _PLAIN_VALUE.fullmatch(value))
            and not _RUNS_CODE.match(name)
        )


def is_forwarder(name: str) -> bool:
    """Whether the option's value is itself an option of the driver, for one side only."""
    return bool(re.fullmatch(r"-Xarch_[\w-]+|-Xopenmp-target(=[\w-]+)?", name))
