"""Remarks that are passed on in LLVM's own words."""

import os
from collections.abc import Iterable, Iterator, Sequence

from omp_lsp.ir.places import file_key
from omp_lsp.ir.summary import Frame, Remark
from omp_lsp.model import Finding, Severity, Span
from omp_lsp.rules.pages import QUIET, kernel, listing, page
from omp_lsp.rules.scope import Diagnosis, Rule, Scope
from omp_lsp.rules.sources import Sources

ON_DEVICE = frozenset({"OMP100", "OMP101", "OMP102", "OMP140", "OMP170"})
ON_HOST = frozenset({"OMP150", "OMP160"})
"""These act on `__kmpc_fork_call`, which GPU code never holds."""
_ON_FUNCTIONS = ("OMP100", "OMP140")


def check(scope: Scope) -> Iterator[Diagnosis]:
    for remark in scope.remarks:
        if remark.code in ON_DEVICE and (span := _device_span(scope, remark)):
            yield Diagnosis(Finding(remark.code, Severity.HINT, f"LLVM says: {remark.text}", span))


def from_host(sources: Sources, remarks: Iterable[Remark]) -> Iterator[Diagnosis]:
    for remark in remarks:
        if remark.code in ON_HOST and (frame := _frame(sources, remark)):
            message = f"LLVM says of the host's code: {remark.text}"
            yield Diagnosis(Finding(remark.code, Severity.HINT, message, sources.directive(frame)))


def _device_span(scope: Scope, remark: Remark) -> Span | None:
    """Where a remark's path was cut short, its function tells the files apart."""
    files = []
    for module in scope.world.modules:
        function = module.functions.get(remark.symbol)
        if function and function.place and file_key(function.place.file) == file_key(remark.file):
            if remark.code in _ON_FUNCTIONS and function.place.line == remark.line:
                return scope.sources.definition(function)
            files.append(function.place.file)
    frame = _frame(scope.sources, remark, files)
    return frame and scope.sources.call(frame)


def _frame(sources: Sources, remark: Remark, likely: Sequence[str] = ()) -> Frame | None:
    """Its place among the user's files. Its path may be relative, or cut short."""
    key = file_key(remark.file)
    own = (os.fspath(path) for unit in sources.units for path in unit.files)
    alike = (path for path in own if key in (file_key(path), file_key(os.path.basename(path))))
    # The last is for a name that only a `#line` directive knows.
    files = (*likely, *alike, remark.file)
    frames = (Frame(file, remark.line, remark.column, "", 0) for file in files)
    return next(filter(sources.is_own, frames), None)


def _rule(code: str, title: str, meaning: str, *, cost: str, example: str, fix: str) -> Rule:
    selector = code if code in ON_DEVICE | ON_HOST else ""
    text = page(selector, meaning, cost=cost, example=example, fix=fix)
    return Rule(code, title, Severity.HINT, text)


_APART = "With `-- -fno-offload-lto`:"
_SWEEPS = """static void sweeps(double *a, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++)
    a[i] += 1;
#pragma omp parallel for
  for (int i = 0; i < n; i++)
    a[i] *= 2;
}

"""
_CALLS_SWEEPS = QUIET + _SWEEPS + kernel("a[0] = sample();", "sweeps(a, n);", loop="")
_WARM_UP = """
#pragma omp declare target
void warm_up(double *a) { sweeps(a, 8); }
#pragma omp end declare target
"""
_ADDRESS = "The regions keep their addresses, at the cost that [OMP101](OMP101.md) describes."
_GAIN = "double gain(void) { return 2; }\n\n" + kernel("double x = gain();")
_HOST_ONLY = "LLVM does this for the host alone, so selecting the code adds the host's passes."
_OFFLOADED = kernel(loop="a[i] *= 2;")
_PREPARE = """void prepare(double *a, double *b, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++)
    a[i] = i;
#pragma omp parallel for
  for (int i = 0; i < n; i++)
    b[i] = a[n - 1 - i];
}

"""
_MERGED = """void prepare(double *a, double *b, int n) {
#pragma omp parallel
  {
#pragma omp for
    for (int i = 0; i < n; i++)
      a[i] = i;
#pragma omp for
    for (int i = 0; i < n; i++)
      b[i] = a[n - 1 - i];
  }
}

"""
_LEVELS = """#include <omp.h>

void levels(int *a) {{
#pragma omp target parallel num_threads(1) map(from : a[0 : 2])
  {{
    a[0] = omp_get_level();
    a[1] = {} + 1;
  }}
}}
"""
_TWICE = """void clear(double *a, int n) {{
#pragma omp target parallel map(from : a[0 : n])
  {{
#pragma omp for{}
    for (int i = 0; i < n; i++)
      a[i] = 0;
  }}
}}
"""
RULES = (
    _rule(
        "OMP100",
        "A function may have unknown callers",
        "An externally visible function reaches a parallel region of a generic kernel, and\n"
        "another file's kernel might call it. Where an edit removes that, the warning is\n"
        "[OMP101](OMP101.md).",
        cost=_ADDRESS,
        example=listing(_CALLS_SWEEPS + _WARM_UP, _APART),
        fix=listing(
            _CALLS_SWEEPS + _WARM_UP.replace("void warm_up", "static void warm_up"),
            "Make the function `static`, or take one of the other ways in [OMP101](OMP101.md).",
        ),
    ),
    _rule(
        "OMP102",
        "A parallel region has no unique kernel",
        "One kernel's state machine picks the region, but LLVM cannot show that no other kernel\n"
        "reaches it. [OMP100](OMP100.md) names a function that is in the way.",
        cost=_ADDRESS,
        example=listing(_CALLS_SWEEPS + _WARM_UP, _APART),
        fix=listing(
            _CALLS_SWEEPS + "\nvoid warm_up(double *a) { sweeps(a, 8); }\n",
            "Leave the region to one kernel. Give the other caller a copy of the function or,\n"
            "if only the host needs that caller, take it out of `declare target`.",
        ),
    ),
    _rule(
        "OMP140",
        "A function cannot be internalized",
        "Another definition may replace a weak function, so LLVM cannot use its body.",
        cost="A call to it in sequential code keeps the kernel generic, and gets\n"
        "[OMP121](OMP121.md) and [OMP133](OMP133.md).",
        example=listing(f"__attribute__((weak)) {_GAIN}", _APART),
        fix=listing(_GAIN, "Remove `weak`, or use device LTO, which picks one definition."),
    ),
    _rule(
        "OMP150",
        "Parallel regions are merged",
        f"Neighbouring regions become one, with a barrier between their bodies.\n{_HOST_ONLY}",
        cost="None. The threads are started once in place of twice.",
        example=listing(_PREPARE + _OFFLOADED, "With `-- -mllvm -openmp-opt-enable-merging`:"),
        fix=listing(
            _MERGED + _OFFLOADED,
            "None is needed. One region in the source gets the same from any compiler.",
        ),
    ),
    _rule(
        "OMP160",
        "A parallel region with no effect is removed",
        f"The region writes no memory and always returns.\n{_HOST_ONLY}",
        cost="None, unless the region was meant to do something, such as to start the threads\n"
        "before a timer does.",
        example=listing("void wake(void) {\n#pragma omp parallel\n  {}\n}\n\n" + _OFFLOADED),
        fix=listing(
            "void wake(void) {\n#pragma omp parallel\n  {\n#pragma omp barrier\n  }\n}\n\n"
            + _OFFLOADED,
            "Delete the region, or give it an effect.",
        ),
    ),
    _rule(
        "OMP170",
        "A repeated runtime call is removed",
        "LLVM reuses the answer of an earlier call that cannot have changed. The call may be one\n"
        "that clang added, such as `__kmpc_global_thread_num`.",
        cost="None. A call is saved.",
        example=listing(_LEVELS.format("omp_get_level()")),
        fix=listing(_LEVELS.format("a[0]"), "None is needed. Asking once does the same."),
    ),
    _rule(
        "OMP190",
        "A redundant barrier is removed",
        "No memory that threads share is touched between a barrier and the next one, or the\n"
        "kernel's end. Only LLVM 14 and 15 remark on that. From 16 on such a barrier goes in\n"
        "silence, so omp-lsp never lists this code.",
        cost="None. The threads wait once less.",
        example=listing(_TWICE.format(""), "The loop's barrier is the last thing in the kernel:"),
        fix=listing(
            _TWICE.format(" nowait"),
            "None is needed. `nowait` leaves that barrier out to begin with.",
        ),
    ),
)
