"""The kernels that call a callee, and the hazards that their conversion to SPMD can bring."""

from tests.generated.snippets import Snippet
from tests.generated.truth import Promise, ingredient

_HAZARD = [Promise.AMENABLE]
_MAPS = "map(tofrom : u[0 : n * n], cells[0 : 8 * n], notes[0 : 8 * n])"
_HEAD = "void run_$callee(double *u, double *cells, double *notes, int n)"
_SEQUENTIAL_PART_THEN_LOOP = """\
double *data = cells + 8 * row, *note = notes + 8 * row;
$body
#pragma omp parallel for firstprivate(w, row)
for (int i = 0; i < n; i++) u[row * n + i] *= w;"""

GENERIC = [
    Snippet(
        ingredient("kernel of one team"),
        f"{_HEAD} {{\n#pragma omp target teams num_teams(1) {_MAPS}\n"
        f"{{\nint row = n - 1;\n{_SEQUENTIAL_PART_THEN_LOOP}\n}}\n}}",
    ),
    Snippet(
        ingredient("kernel of many teams"),
        f"{_HEAD} {{\n#pragma omp target teams distribute {_MAPS}\n"
        f"for (int row = 0; row < n; row++) {{\n{_SEQUENTIAL_PART_THEN_LOOP}\n}}\n}}",
    ),
]
"""Kernels that only the callee keeps generic. `$body` calls it, and declares `w`."""

_CALL = "double w = $callee(row, data);\n"

SAFE_CALLS = [
    Snippet(ingredient("kernel: plain call"), _CALL),
    Snippet(ingredient("kernel: plain call"), "double w = $k * $callee(row + 1, data);"),
    Snippet(ingredient("kernel: guarded store elsewhere"), _CALL + "note[0] = w;"),
    Snippet(ingredient("kernel: guarded increment"), _CALL + "note[0] += 1;"),
]

HAZARDOUS_CALLS = [
    Snippet(
        ingredient("kernel: bare memmove", _HAZARD),
        _CALL + "memmove(note + 1, note, 5 * sizeof(double));",
        headers=("string.h",),
    ),
    Snippet(
        ingredient("kernel: bare memcpy", _HAZARD),
        _CALL + "memcpy(note + 4, note, 32);\nmemcpy(note, data, 32);",
        headers=("string.h",),
    ),
    Snippet(
        ingredient("kernel: struct assignments", _HAZARD),
        _CALL
        + "struct State$n *states = (struct State$n *)note;\n"
        + "states[1] = states[0];\nstates[0] = *(struct State$n *)data;",
        "struct State$n { double values[4]; };",
    ),
    Snippet(
        ingredient("kernel: reads, then stores", _HAZARD),
        _CALL + "w += note[0];\nnote[0] = w;",
    ),
]

# Each of these calls is hazardous only together with the statement in the callee beside it.
HAZARDOUS_PAIRS = [
    (
        Snippet(ingredient("kernel: stores what the callee read", _HAZARD), _CALL + "data[0] = w;"),
        Snippet(ingredient("read"), "x += data[0];"),
    ),
    (
        Snippet(
            ingredient("kernel: variable in shared memory", _HAZARD),
            """
            double sums[4] = {0};
            double w = $callee(row, sums);
            #pragma omp parallel for firstprivate(note)
            for (int i = 0; i < 4; i++) note[i] = sums[i];
            """,
        ),
        Snippet(ingredient("store", debatable=_HAZARD), "data[(int)x & 3] += 1;"),
    ),
]

CLASS_RESULT = """\
struct Histogram {
double counts[4];
Histogram() : counts{} {}
Histogram(const Histogram &other) {
for (int i = 0; i < 4; i++) counts[i] = other.counts[i];
}
};"""
"""Its copy constructor makes a callee build the result in the caller's variable."""

CALL_FOR_CLASS_RESULT = Snippet(
    ingredient("kernel: result in shared memory", _HAZARD),
    "Histogram result = $callee(row, data);\ndouble w = result.counts[row & 3];",
)

GLOBALIZING = Snippet(
    ingredient("kernel with a globalized array"),
    f"""
    static double cell_$callee(double x) {{
      double stencil[4] = {{x, $k, 2, 3}};
      return $callee(x, stencil) + stencil[1];
    }}

    {_HEAD} {{
    #pragma omp target teams distribute parallel for map(tofrom : u[0 : n])
      for (int i = 0; i < n; i++) u[i] = cell_$callee(u[i]);
    }}
    """,
)
"""An SPMD kernel whose array stays globalized until the callee is `noescape`."""
