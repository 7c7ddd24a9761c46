"""Finds the global variables that a function may change, or whose addresses may matter to it."""

from collections.abc import Iterator, Set

from omp_lsp.ir.syntax import NAME, SYMBOL, VALUE, unquote
from omp_lsp.model.patterns import lazy

_RESULT = lazy(rf"  (%{NAME}) = (?:getelementptr|select|phi|addrspacecast) ")
_LOAD = lazy(rf"  %{NAME} = (?:load|icmp) ")
_COPY_TO = lazy(r"  (?:tail )?call void @llvm\.mem(?:cpy|move)[\w.]*\(ptr [^,(]*,")
_ELEMENT = lazy(rf"  (%{NAME}) = (?:getelementptr|addrspacecast) ")
_READ = lazy(rf"  (?:%{NAME} = )?(?:load |call [^@]*@(?:llvm\.mem(?:cpy|move)[\w.]*|printf)\()")


def exposed_in(body: str, variables: Set[str]) -> Iterator[str]:
    """Those of the variables whose address is compared, stored or passed on. Before any pass."""
    if variables.isdisjoint(map(unquote, SYMBOL.findall(body))):
        return
    derived: dict[str, set[str]] = {}
    for line in body.splitlines():
        if ("@" in line or derived) and not _READ.match(line):
            held = {each for each in map(unquote, SYMBOL.findall(line)) if each in variables}
            held.update(*(derived.get(value, ()) for value in VALUE.findall(line)))
            if held and (element := _ELEMENT.match(line)):
                derived[element[1]] = held
            else:
                yield from held


def changed_in(body: str, variables: Set[str]) -> Iterator[str]:
    """Those of the variables whose address is put to any use but a read."""
    lines = body.splitlines()
    for name in {found[0] for found in SYMBOL.finditer(body) if unquote(found[1]) in variables}:
        addresses, size = {name}, 0
        while size != len(addresses):
            size, others = len(addresses), []
            for line in lines:
                if any(a in line for a in addresses) and addresses & {*VALUE.findall(line)}:
                    derived = _RESULT.match(line)
                    addresses.update(derived.groups() if derived else ())
                    others += [] if derived else [line]
        if not all(_only_reads(line, addresses) for line in others):
            yield unquote(name[1:])


def _only_reads(line: str, addresses: Set[str]) -> bool:
    copy = _COPY_TO.match(line)
    return addresses.isdisjoint(VALUE.findall(copy[0])) if copy else bool(_LOAD.match(line))
