"""From a build's options to flags that analyze the same code, and write and run nothing."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from omp_lsp.model.patterns import lazy
from omp_lsp.project.arguments.forwarded import unwrap
from omp_lsp.project.arguments.offload import Offload, is_cpu, triple_of
from omp_lsp.project.arguments.options import INCLUDE_FILES, Option, anchor, parse
from omp_lsp.project.arguments.trust import TrustBoundary, is_forwarder
from omp_lsp.project.arguments.vendors import from_amd, from_foreign

_STEPS = r"""-(c|S|E|P|C|CC|H|v|\#\#\#|pipe|emit-.*|fsyntax-only|d[DIMN]|dump.*|print-.*|R.*)
    |--(compile|precompile|analyze.*|verbose|help.*|version|print-.*|driver-mode|pipe|param|)
    |--(offload|cuda)-(device-only|host-only|host-device|compile-host-device|link|compress|jobs)
    |-f(no-)?(integrated-.*|openmp-simd|lto.*|fat-lto-objects|whole-program-vtables)
    |-no-integrated-.*|-Qunused-arguments|--(start|end)-no-unused-arguments|-working-directory"""
_OUTPUTS = r"""-(o|M|MM|M[DFGJPQTV]|MMD|g(?!pulibc$).*|pg|dependency-.*|module-.*
      |object-file-name|aux-info)
    |--?(save-.*|serialize-diagnostics|coverage|(write-)?(user-)?dependencies|dsym-dir)
    |-f(no-)?(time-.*|save-optimization-record|optimization-record-.*|proc-stat-report|stack-usage
      |crash-diagnostics.*|(cs-|auto-|memory-)?profile.*|coverage-.*|test-coverage|dump-.*
      |codegen-data-.*|thin-link-bitcode|thinlto-index|order-file-.*|temp-file|opt-info.*
      |modules-(cache-path|prune-.*|user-build-path|ts)|module-(output|mapper|header)|deps-.*
      |callgraph-info|embed-.*|.*-prefix-map|.*-compilation-dir|debug-.*|standalone-debug
      |pch-.*|build-session-.*)
    |-include-pch|-index-store-path"""
_MESSAGES = r"""-Werror.*|-Wfatal-errors|--?pedantic-errors|-Winvalid-pch
    |-f(no-)?(diagnostics-.*|(color|caret)-diagnostics|ansi-escape-codes|message-length
      |show-(column|source-location)|max-errors)"""
_LINKING = r"""-([lLTuze]|s|r|W[la],.*|X(linker|assembler|offload-linker.*)|rpath|framework)
    |--?(shared.*|static.*|rtlib|unwindlib|ld-path)|-(no-)?pie|-rdynamic|-fuse-ld
    |-no(stdlib(\+\+)?|defaultlibs|startfiles)|-f(no-)?(rtlib|openmp-implicit)-.*"""
_STRIPPED = lazy("|".join((_STEPS, _OUTPUTS, _MESSAGES, _LINKING)), re.VERBOSE)
_LANGUAGE = lazy(r"none|c|c\+\+|.*-(header|output|module)|cu|cuda|hip|cl|ir|f\d\d.*|ass.*|obj.*")
_INPUT = lazy(r".*\.(c|cc|cpp|cxx|C|o|a|so)")


class Dialect(Enum):
    CLANG = auto()
    """The flags were written for the very clang that will run."""
    OTHER_CLANG = auto()
    """The flags were written for a clang that another stands in for."""
    NVIDIA = auto()
    INTEL = auto()
    FOREIGN = auto()


@dataclass(frozen=True, slots=True)
class Recipe:
    """A command's flags in clang's words, with what they say about offloading set apart."""

    flags: tuple[str, ...] = ()
    archs: tuple[str, ...] = ()
    triples: frozenset[str] = frozenset()
    lto: bool | None = None
    openmp: bool = False
    offloads: bool = False
    language: str | None = None
    """The value of `-x`."""
    refused: tuple[str, ...] = ()
    """Flags that an untrusted project may not use."""
    untranslated: tuple[str, ...] = ()
    cpu_targets: tuple[str, ...] = ()
    """The offload targets, when all are CPUs. `offloads` is then false."""


def translate(
    options: list[Option],
    directory: str,
    exists: Callable[[str], bool],
    dialect: Dialect = Dialect.CLANG,
    boundary: TrustBoundary | None = None,
) -> Recipe:
    """`boundary` is None for flags that are trusted."""
    offload = Offload()
    language = None
    wanted: list[Option] = []
    untranslated = []
    for option in unwrap(options):
        if names_language(option):
            language = None if option.value == "none" else option.value
        elif not offload.take(option) and not _is_stripped(option, offload):
            known = _for_clang(option, dialect)
            wanted += known or ()
            untranslated += [str(option)] if known is None else []
    flags = _default_level(options, dialect)
    refused = []
    for option in wanted:
        option = anchor(_with_triple(option, offload), directory, exists)
        if boundary and not boundary.allows(option):
            refused.append(str(option))
        else:
            flags += _spell(option, exists)
    openmp = offload.openmp and not offload.disabled
    return Recipe(
        flags=tuple(flags),
        archs=() if offload.cpu_targets else tuple(offload.archs),
        triples=offload.triples,
        lto=offload.lto,
        openmp=openmp,
        offloads=openmp and offload.targeted and not offload.cpu_targets,
        language=language,
        refused=tuple(refused),
        untranslated=tuple(untranslated),
        cpu_targets=offload.cpu_targets,
    )


def names_language(option: Option) -> bool:
    """Intel's compilers also use `-x` for the processor."""
    return option.name == "-x" and bool(_LANGUAGE.fullmatch(option.value))


def _is_stripped(option: Option, offload: Offload) -> bool:
    name, value = option.name, option.value
    if not name:
        return not value or bool(_INPUT.fullmatch(value))
    if name.startswith("-Xopenmp-target=") and is_cpu(name.partition("=")[2]):
        return True
    if is_forwarder(name):
        inner = parse([value])[0]
        host = name == "-Xarch_host"
        return (not host and offload.take_forwarded(inner)) or _is_stripped(inner, offload)
    return option.lacks_value or str(option) == "-I-" or bool(_STRIPPED.fullmatch(name))


def _for_clang(option: Option, dialect: Dialect) -> list[Option] | None:
    if dialect is Dialect.CLANG:
        return [option]
    if dialect is Dialect.OTHER_CLANG:
        return from_amd(option)
    if is_forwarder(option.name):
        inner = parse([option.value])[0]
        return [option] if from_foreign(inner, nvidia=False) == [inner] else None
    return from_foreign(option, nvidia=dialect is Dialect.NVIDIA)


def _default_level(options: list[Option], dialect: Dialect) -> list[str]:
    """Clang and gcc optimize nothing unless asked. Other compilers do."""
    names = {option.name for option in options}
    if any(name.startswith("-O") or name == "-fast" for name in names):
        return []
    if dialect is Dialect.OTHER_CLANG and "-fopenmp-target-fast" in names:
        return ["-O3"]
    if "-g" in names:
        return []
    return {Dialect.NVIDIA: ["-O1"], Dialect.INTEL: ["-O2"]}.get(dialect, [])


def _with_triple(option: Option, offload: Offload) -> Option:
    """Beside `--offload-arch`, clang wants `-Xopenmp-target` to name its triple in full."""
    if option.name.partition("=")[0] != "-Xopenmp-target":
        return option
    if "=" in option.name:
        triple = triple_of(option.name)
        return option._replace(name=f"-Xopenmp-target={triple}") if triple else option
    if len(offload.triples) == 1:
        return option._replace(name=f"-Xopenmp-target={min(offload.triples)}")
    return option._replace(name="-Xarch_device")


def _spell(option: Option, exists: Callable[[str], bool]) -> list[str]:
    name, value = option.name, option.value
    if name in INCLUDE_FILES and (exists(f"{value}.pch") or exists(f"{value}.gch")):
        # The driver would swap in the build's precompiled header, which is for the host alone.
        return ["-Xclang", name, "-Xclang", value]
    return list(option.words)
