"""undefined-symbol: a use that the device link cannot resolve."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from omp_lsp.analysis.runtime import Role, role_of
from omp_lsp.analysis.world import Node
from omp_lsp.ir import names
from omp_lsp.ir.places import line_of
from omp_lsp.ir.summary import Frames
from omp_lsp.model import Finding, Severity
from omp_lsp.rules import audit, sites
from omp_lsp.rules.declare_target import DeclareTarget
from omp_lsp.rules.faults import Home, Missing
from omp_lsp.rules.libraries import PARTLY_DEFINED, PRINTING_NEEDS, STATIC_GUARD, Owner, lack_of
from omp_lsp.rules.scope import Diagnosis, Rule, Scope

_KERNEL = """
void weigh(double *a, int n) {
#pragma omp target teams distribute parallel for map(tofrom : a[0 : n])
  for (int i = 0; i < n; i++)
    a[i] *= weight(i);
}
"""
PAGE = f"""
A kernel reaches a function or variable that no file defines for the device. The finding stands on
the use, with the calls that lead there. It is an error only if the use is still there after the
optimizer, so code that LLVM removes, or that the link drops, gets none.

Where neither the program nor a standard library has the name, a device library that omp-lsp cannot
see may define it. The finding is then a note, which does not fail `check`. It is left out where
another finding stands on the call, and becomes one line under the report for a function that
carries an assumption or `noescape`.

## Cost
The program does not link. `build` keeps the last good binary.

## Example
```c
double weight(int i);
{_KERNEL}```

## Fix
Put the definition under `declare target`, in a file of the same program. A definition in another
file is not compiled for the device without that directive.

```c
#pragma omp declare target
double weight(int i) {{ return 1.0 / (i + 1); }}
#pragma omp end declare target
{_KERNEL}```

## Causes
| The symbol | What to do |
| --- | --- |
| A function that a file defines without `declare target` | Take the fix |
| A variable or a static member, likewise | Take the fix. The device gets a copy of its own |
| A vtable | Take the fix, which marks the class's virtual functions |
| Defined in a file that is built without offloading | Add `-fopenmp --offload-arch=ARCH` there |
| Part of the C or C++ library: a stream, `rand`, a growing `std::vector` | The message says |
| A helper that the compiler calls, as for an `atomic` on a complex number | The message says |

The fix is safe unless it gives the device a copy of a variable that the host can write. No `map`
clause refreshes such a copy: the program needs a `target update`.
"""
_EFFECT = "so the GPU binary does not link"
_DEFINE = "define it under `declare target`, in a file of this program"
_SPOKEN = {"__llvm_omp_vprintf": "printf", "__assert_fail": "assert", "__errno_location": "errno"}
_PRINTING = [symbol for symbol, needs in PARTLY_DEFINED.items() if needs == PRINTING_NEEDS]
_TABLES = ("vtable for ", "VTT for ", "typeinfo for ")


def spoken(symbol: str) -> str:
    """A symbol's name in the source. That of a vtable is its class's."""
    name = _SPOKEN.get(symbol) or names.demangle(symbol)
    for start in _TABLES:
        name = name.removeprefix(start)
    return names.untemplated(name).replace("__cxx11::", "")


def check(scope: Scope) -> Iterator[Diagnosis]:
    finished = scope.faults.finished
    undefined = finished.undefined if finished else ()
    errors = [each for each in scope.faults.lacking.values() if _sought(each) in undefined]
    quiet = annotated(scope)
    notes = [m for m in scope.faults.missing if not m.is_certain and m.symbol not in quiet]
    return diagnose(scope, errors + notes)


def annotated(scope: Scope) -> set[str]:
    """The functions of an unseen library that carry a promise, whose author knows of them."""
    unseen = {each.symbol for each in scope.faults.missing if not each.is_certain}
    return {
        symbol
        for module in (scope.world.modules if unseen else ())
        for promised in [audit.carried(module)]
        for symbol in unseen & module.functions.keys()
        if symbol in promised or audit.unescaping(module.functions[symbol])
    }


def _sought(missing: Missing) -> str:
    return missing.through or missing.symbol


def diagnose(scope: Scope, missing: Sequence[Missing], libraries: str = "") -> Iterator[Diagnosis]:
    """One finding for each of the user's uses. `libraries` installs the math library."""
    if not missing:
        return
    places: dict[str, list[tuple[Node, Frames]]] = {each.symbol: [] for each in missing}
    for node in scope.references.reached:
        for symbol, frames in scope.references.uses(node):
            if symbol in places:
                places[symbol].append((node, frames))
    said: set[object] = set()
    finished = scope.faults.finished
    for each in sorted(missing, key=_rank):
        lack = None if each.home else lack_of(each.symbol)
        if lack == STATIC_GUARD and any("load atomic i8" in p for p in scope.faults.rejected):
            continue  # The back end stops at the same line, before there is a link.
        is_own = scope.sources.is_own
        surviving = finished.lines_of_symbol(_sought(each), is_own) if finished else None
        for site in sites.own_sites(scope, places[each.symbol], surviving):
            # One statement with a stream or a container needs many of the library's symbols.
            construct = lack.construct if lack else ""
            if lack and (lack.owner is Owner.CXX or (lack.owner is Owner.C and site.through)):
                construct = Owner.CXX.value
            if not construct or (line_of(site.frame), construct) not in said:
                said.add((line_of(site.frame), construct))
                yield _diagnosis(scope, each, site, libraries)


def _rank(missing: Missing) -> tuple[bool, bool, str]:
    """Of one statement's symbols, those that name a construct tell most, and a stream's own."""
    symbol, lack = missing.symbol, lack_of(missing.symbol)
    is_stream = symbol in ("_ZSt4cout", "_ZSt4cerr", "_ZSt4clog", "_ZSt3cin")
    return not is_stream, not (lack and lack.construct), symbol


def _diagnosis(scope: Scope, missing: Missing, site: sites.Site, libraries: str) -> Diagnosis:
    severity = Severity.ERROR if missing.is_certain else Severity.INFO
    text, home = explain(missing, site.through, libraries), missing.home
    found = sites.diagnosis(scope, site, RULE.code, severity, text, spoken(missing.symbol))
    if home is None or home.flag:
        return found
    return replace(found, remedies=(DeclareTarget(missing.symbol, home),))


def explain(missing: Missing, through: str = "", libraries: str = "") -> str:
    """`through` is the library function that the user calls, if the use lies inside it."""
    symbol, name = missing.symbol, f"`{spoken(missing.symbol)}`"
    if names.demangle(symbol).startswith(_TABLES):
        name = f"the {'type information' if symbol.startswith('_ZTI') else 'vtable'} of {name}"
    through = through.replace("__cxx11::", "")
    subject = f"`{through}` needs {name}, which" if through else name
    step = advice(missing, libraries)
    if not missing.is_certain:
        return (
            f"{subject} is defined in no file of this program, so the GPU binary links only if a "
            "device library has it; link one that does, or define it under `declare target`"
        )
    if home := missing.home:
        how = ", which is built without offloading" if home.flag else " for the host alone"
        how += " to this GPU" * home.flag.startswith("--")
        return f"{subject} is defined in `{home.path.name}`{how}, {_EFFECT}; {step}"
    lack = lack_of(symbol)
    if lack is None:
        return f"{subject} has no device definition, {_EFFECT}; {step}"
    if lack.owner is Owner.COMPILER:
        where = f" in `{through}`" if through else ""
        needs = f"{lack.construct}{where} needs the helper `{spoken(_sought(missing))}`"
        return f"{needs}, which the device lacks, {_EFFECT}; {step}"
    if lack.construct:
        subject = f"{lack.construct} (`{through or spoken(symbol)}`) needs"
    else:
        subject += " is part of"
    return f"{subject} {lack.owner.value}, and the device has none, {_EFFECT}; {step}"


def advice(missing: Missing, libraries: str = "") -> str:
    """The next step for a symbol that the device is known to lack."""
    if missing.home:
        return _advice_at_home(missing.symbol, missing.home)
    if libraries and role_of(missing.symbol) is Role.MATH:
        return f"install the device's math library: {libraries}"
    lack = lack_of(missing.symbol)
    return lack.advice if lack else _DEFINE


def _advice_at_home(symbol: str, home: Home) -> str:
    what = "the class's virtual functions" if symbol.startswith("_ZT") else "the definition"
    mark = f"put {what} in `{home.path.name}` under `declare target`"
    if home.flag:
        return f"compile `{home.path.name}` with `{home.flag}`" + f", and {mark}" * (
            not home.is_marked
        )
    if home.state and not home.functions:
        return f"{mark} and refresh it with `target update`, or pass its value as an argument"
    return mark


def message(symbol: str, libraries: str) -> str:
    """For a symbol that a link lacked. `libraries` installs the device's math library."""
    return explain(Missing(symbol), "", libraries)


def find(scope: Scope, symbol: str, libraries: str) -> Iterator[Finding]:
    """The findings for a symbol that a link lacked."""
    known = [each for each in scope.faults.lacking.values() if _sought(each) == symbol]
    return map(Diagnosis.rendered, diagnose(scope, known or [Missing(symbol)], libraries))


def find_library_calls(scope: Scope) -> Iterator[Finding]:
    """For symbols that only the runtime names: AMD's hands `printf` to a C library."""
    known = scope.faults.lacking
    printing = [known.get(symbol) or Missing(symbol) for symbol in _PRINTING]
    return map(Diagnosis.rendered, diagnose(scope, printing))


RULE = Rule("undefined-symbol", "The device link lacks a definition", Severity.ERROR, PAGE, check)
