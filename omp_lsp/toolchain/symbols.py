"""What the device's libraries define, and which of their members a link takes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from omp_lsp.toolchain import archives, gpu
from omp_lsp.toolchain.cache import key
from omp_lsp.toolchain.compiler import Compiler, file_identity
from omp_lsp.toolchain.link import llvm_tool, response_file
from omp_lsp.toolchain.plan import Plan
from omp_lsp.toolchain.tools import Tools

_FROM_THE_DRIVER = frozenset({"malloc", "free", "vprintf", "__assertfail", "__nvvm_reflect"})
"""What NVIDIA's tools resolve by themselves."""


class Symbols(NamedTuple):
    defined: frozenset[str]
    undefined: frozenset[str]
    """Without the weak references, which a link may leave open."""


def library_symbols(tools: Tools, plan: Plan) -> Symbols | None:
    """What the link's libraries and the vendor's tools define, and what the runtime still lacks.

    None where there is no runtime, or no tool to read it.
    """
    if plan.runtime is None or plan.compiler.tool("llvm-nm") is None:
        return None

    def read(runtime: Path) -> Symbols:
        own = _by_member(tools, plan, runtime)
        others = (each for path in plan.archives for each in _by_member(tools, plan, path))
        defined = frozenset[str]().union(*(each.defined for each in (*own, *others)))
        defined |= _FROM_THE_DRIVER if plan.vendor is gpu.Vendor.NVIDIA else frozenset()
        return Symbols(defined, frozenset[str]().union(*(each.undefined for each in own)) - defined)

    runtime = plan.runtime
    name = key("library symbols", [file_identity(p) for p in (runtime, *plan.archives)], plan.arch)
    return tools.cache.remember(name, lambda: read(runtime))


def runtime_modules(plan: Plan, runtime: Path, folder: Path) -> list[Path]:
    """The runtime as files that `llvm-link` can read."""
    return _write(archives.modules(runtime, plan.arch), folder, "runtime")


def needed_members(tools: Tools, plan: Plan, joined: Path, wanted: Iterable[str]) -> list[Path]:
    """The members of `plan.archives` that a linker would take, written beside `joined`.

    Each is the first to define a symbol that `joined`, `wanted` or a member before it leaves open.
    """
    if not plan.archives:
        return []
    tables = [_by_member(tools, plan, archive) for archive in plan.archives]
    homes: dict[str, tuple[int, int]] = {}
    for archive, table in enumerate(tables):
        for member, symbols in enumerate(table):
            for symbol in symbols.defined:
                homes.setdefault(symbol, (archive, member))
    (start,) = _read(tools, plan.compiler, [joined])
    defined, pending = set(start.defined), sorted(start.undefined.union(wanted))
    taken: dict[int, list[int]] = {}
    while pending:
        symbol = pending.pop()
        if symbol not in defined and symbol in homes:
            archive, member = homes[symbol]
            taken.setdefault(archive, []).append(member)
            defined |= tables[archive][member].defined
            pending += sorted(tables[archive][member].undefined)
    paths = []
    for archive, members in sorted(taken.items()):
        modules = archives.modules(plan.archives[archive], plan.arch)
        paths += _write([modules[n] for n in sorted(members)], joined.parent, f"archive{archive}")
    return paths


def in_archives(tools: Tools, plan: Plan, symbols: Iterable[str]) -> Iterator[str]:
    """Those of `symbols` that `plan.archives` define."""
    tables = (each for path in plan.archives for each in _by_member(tools, plan, path))
    return filter(frozenset[str]().union(*(each.defined for each in tables)).__contains__, symbols)


def _by_member(tools: Tools, plan: Plan, library: Path) -> list[Symbols]:
    def read() -> list[Symbols]:
        with tools.runner.processes.scratch() as folder:
            members = _write(archives.modules(library, plan.arch), folder, "member")
            return _read(tools, plan.compiler, members) if members else []

    return tools.cache.remember(key("symbols", file_identity(library), plan.arch), read)


def _read(tools: Tools, compiler: Compiler, modules: Sequence[Path]) -> list[Symbols]:
    names = response_file(modules[0].with_suffix(".names"), map(str, modules))
    command: list[str | Path] = [llvm_tool(compiler, "llvm-nm"), "-g", "-P", "-A", names]
    listing = tools.runner.must(command, "reading the device's libraries").output
    kinds: dict[str, dict[str, str]] = {str(path): {} for path in modules}
    for path, symbol, kind in re.findall(r"^(.*): (\S+) (\w) ", listing, re.M):
        kinds.get(path, {})[symbol] = kind
    return [
        Symbols(
            frozenset(symbol for symbol, kind in each.items() if kind not in "Uwv"),
            frozenset(symbol for symbol, kind in each.items() if kind == "U"),
        )
        for each in kinds.values()
    ]


def _write(modules: Sequence[bytes], folder: Path, stem: str) -> list[Path]:
    paths = [folder / f"{stem}-{number}.bc" for number in range(len(modules))]
    for path, data in zip(paths, modules, strict=True):
        path.write_bytes(data)
    return paths
