"""Writes one kernel for each seed. Its directives leave threads idle, or repeat its work.

All arithmetic is on integers, so that no order of a sum changes what a program prints.
"""

import random
from dataclasses import dataclass, field

PAUSE = "/* pause */"
"""Where a run gives up the processor, so that a scratch variable which threads share is spoilt."""
PRELUDE = """\
#include <stdio.h>
#include <stdlib.h>
#define KEEP(variable, value) variable = (value)
typedef struct { int a, b; } Pair;
#pragma omp declare target
static inline void put(int *place, int value) { *place = value; }
static inline void put_odd(int *place, int value) {
  if (value % 2 == 0) return;
  *place = value;
}
#pragma omp end declare target
static int *filled(int count, int seed) {
  int *values = (int *)malloc(count * sizeof *values);
  for (int k = 0; k < count; k++) values[k] = (k * 7 + seed) % 23;
  return values;
}
static void show(const int *values, int count) {
  unsigned hash = 0;
  for (int k = 0; k < count; k++) hash = hash * 31 + values[k];
  printf("%u\\n", hash);
}
"""
HEADS = (
    *["i = 0; i < n; i++"] * 4,
    "i = 0; i != n; ++i",
    "i = 0; i != n; i += 2",
    "i = n - 1; i != -1; i--",
    "i = n - 1; i >= 0; i -= 3",
    "i = 1; n > i; i = i + 2",
    "i = 0; i <= n - 1; i += m",
    "i = 0; i + 1 < n; i++",
    "i = j; i < n; i++",
    "i = t; i < n; i++",
    "i = j++; i < n; i++",
)
NESTS = (
    *[("target",)] * 4,
    ("target", "{"),
    ("target", "{"),
    ("target simd",),
    ("target", "simd"),
    ("target parallel for",),
    ("target", "parallel for"),
    ("target teams distribute",),
    ("target teams distribute simd",),
    ("target", "teams distribute"),
    ("target", "teams", "distribute"),
    ("target teams", "distribute"),
    ("target teams",),
    ("target teams", "{"),
    ("target teams", "parallel for"),
    ("target parallel",),
    ("target", "#pragma GCC ivdep"),
)
_STEPS = "  for (int step = 0; step < m; step++)"
SURROUNDINGS = (
    *[("", "")] * 5,
    ("  if (m < 1) return; else", ""),
    (_STEPS, ""),
    (f"{_STEPS} {{", "  if (step == 1) { show(y, n); break; }\n  }"),
    (f"{_STEPS} {{", "  if (step == 2) { show(y, n * m); return; }\n  }"),
)
"""The host's code before the kernel, and after it."""


@dataclass(frozen=True)
class Body:
    text: str
    scratch: tuple[str, ...] = ()
    """The variables from outside the loop that it assigns."""
    is_ordered: bool = False
    """It is right only on one thread."""
    reads_first: bool = False
    """It needs the values that its scratch variables have before the loop."""


BODIES = (
    *[Body("y[i] = i * m + 1;")] * 2,
    Body("{ int own = i % 5; /* pause */ y[i] = own * own; }"),
    Body("y[i] = x[i] + 1;"),
    Body("{ if (i % 3 == 0) continue; y[i] = i; }"),
    Body("put_odd(&y[i], i / 3);"),
    Body("for (int k = 0; k < m; k++) y[i * m + k] = i + k;"),
    Body("for (int k = 0; k < m; k++) { if (k > i % 4) break; y[i * m + k] = k; }"),
    Body("{ int own[2] = {i, m}; /* pause */ y[i] = own[x[i] % 2]; }"),
    Body("for (j = 0; j < m; j++) { /* pause */ y[i * m + j] = i - j; }", ("j",)),
    Body("for (j = 0; j < m; j++) if (j != 1) y[i * m + j] = i;", ("j",)),
    Body("{ t = i * 3; /* pause */ y[i] = t + 1; }", ("t",)),
    Body("{ KEEP(t, x[i]); /* pause */ y[i] = t * t; }", ("t",)),
    Body("{ put(&t, i); /* pause */ y[i] = t; }", ("t",)),
    Body("{ if (i % 7 == 5) continue; t = i; /* pause */ y[i] = t; }", ("t",)),
    Body("if (x[i] > 9) { t = x[i]; /* pause */ y[i] = t; }", ("t",)),
    Body("{ t = x[i]; for (j = 0; j < m; j++) { /* pause */ y[i * m + j] = t; } }", ("t", "j")),
    Body("{ wide = i; /* pause */ y[i] = (int)(wide * 3); }", ("wide",)),
    Body("{ pair.a = i; pair.b = x[i]; /* pause */ y[i] = pair.a - pair.b; }", ("pair",)),
    Body("{ pair.a = i; /* pause */ y[i] = pair.a + pair.b; }", ("pair",), reads_first=True),
    Body("{ row[0] = i; /* pause */ y[i] = row[0] + row[3]; }", ("row",), reads_first=True),
    Body(
        "{ for (int k = 0; k < 4; k++) row[k] = i + k; /* pause */ y[i] = row[x[i] % 4]; }",
        ("row",),
    ),
    Body("{ if (x[i] > 9) t = x[i]; y[i] = t; }", ("t",), is_ordered=True, reads_first=True),
    Body("{ put_odd(&t, x[i]); y[i] = t; }", ("t",), is_ordered=True, reads_first=True),
    Body("{ y[i] = t; t = x[i]; }", ("t",), is_ordered=True, reads_first=True),
    Body("{ row[i % 4] = i; y[i] = i > 12 ? row[(i + 2) % 4] : 0; }", ("row",), True, True),
    Body("t += x[i];", ("t",), is_ordered=True, reads_first=True),
    Body("{ if (x[i] > t) t = x[i]; }", ("t",), is_ordered=True, reads_first=True),
    Body("{ if (x[i] == 22) break; y[i] = 1; }", is_ordered=True),
    Body("{ y[i] = i; if (x[i] == 3) i++; }", is_ordered=True),
    Body("y[i / 8] = i;", is_ordered=True),
    Body("y[i % 8] = i;", is_ordered=True),
    Body("for (int k = 0; k < 3; k++) y[2 * i + k] = i;", is_ordered=True),
)


@dataclass
class Case:
    seed: int
    directives: list[str]
    """From the outermost. A brace or a pragma of another kind may be the last."""
    head: str
    body: Body
    declares_counter: bool
    surroundings: tuple[str, str]
    shown: list[str] = field(default_factory=list)
    """What it prints after the kernel, besides the array."""

    @property
    def name(self):
        return f"case_{self.seed}"

    def lines(self):
        yield f"static void {self.name}(int n, int m) {{"
        yield "  int i = -5, j = 2, t = 4, row[4] = {1, 2, 3, 4};"
        yield "  __int128 wide = 0;"
        yield "  Pair pair = {5, 6};"
        yield "  int *x = filled(n, 1), *y = filled(n * m, 2);"
        yield self.surroundings[0]
        yield from (each if each[0] in "{#" else f"#pragma omp {each}" for each in self.directives)
        yield f"  for ({'int ' if self.declares_counter else ''}{self.head})"
        yield f"    {self.body.text}"
        if "{" in self.directives:
            yield "}"
        yield self.surroundings[1]
        yield "  show(y, n * m);"
        yield from (f'  printf("%d\\n", (int){value});' for value in self.shown)
        yield "}"


_VALUES = {"pair": ("pair.a", "pair.b"), "row": ("row[0]", "row[3]")}


def case(seed):
    chooser = random.Random(seed)
    while True:
        nest, head, body = (chooser.choice(each) for each in (NESTS, HEADS, BODIES))
        if _fit(nest, head, body):
            break
    declares_counter = _is_repeated(nest) or chooser.random() < 0.6
    made = Case(seed, list(nest), head, body, declares_counter, chooser.choice(SURROUNDINGS))
    made.directives[0] += " map(y[0 : n * m])" + (
        " map(to : x[0 : n])" if "x[" in body.text else ""
    )
    if not made.declares_counter and chooser.random() < 0.5:
        made.shown.append("i")
        made.directives[0] += chooser.choice(("", "", " map(i)" if _is_serial(nest) else ""))
    for variable in body.scratch:
        _give_clause(chooser, made, nest, variable)
    return made


def _is_serial(nest):
    return nest[0] == "target" and all(each[0] in "{#" for each in nest[1:])


def _is_repeated(nest):
    words = " ".join(nest).split()
    return ("teams" in words and "distribute" not in words) or nest == ("target parallel",)


def _fit(nest, head, body):
    """Whether the parts make a right program."""
    if "i++" in body.text and ("-" in head.rpartition(";")[2] or "!=" in head):
        return False
    if "simd" in nest[-1] and body.reads_first:
        return False  # Its lanes would share a `firstprivate` variable.
    if _is_serial(nest):
        return True
    is_canonical = not head.startswith(("i = j", "i = t")) and "i + 1" not in head
    return is_canonical and not body.is_ordered and not ("!=" in head and "+= 2" in head)


def _give_clause(chooser, made, nest, variable):
    """A variable is private to each thread that runs the loop, or else the one thread's to use."""
    is_read = made.body.reads_first or made.head.startswith(f"i = {variable}")
    clauses = ["firstprivate"] if is_read else ["private", "private", "firstprivate"]
    if _is_serial(nest):
        clause, index = chooser.choice([*clauses, "map", ""]), 0
    else:
        threaded = [n for n, each in enumerate(nest) if "parallel" in each or "teams" in each]
        clause, index = (
            chooser.choice(clauses),
            chooser.randrange(max(threaded, default=0), len(nest)),
        )
        if nest[index] == "{":
            index -= 1
        if "simd" in nest[-1]:
            clause = "private"
    if clause:
        made.directives[index] += f" {clause}({variable})"
    is_copied_back = clause == "map" or (not clause and variable in _VALUES)
    if (clause or is_copied_back) and chooser.random() < 0.7:
        made.shown += _VALUES.get(variable, (variable,))


def whole_program(cases):
    """Its arguments are the seed of the case to run, and the two lengths."""
    calls = (f"  if (seed == {each.seed}) {each.name}(n, m);" for each in cases)
    lines = [line for each in cases for line in each.lines()]
    lines += ["int main(int argc, char **argv) {"]
    lines += ["  int seed = atoi(argv[1]), n = atoi(argv[2]), m = atoi(argv[3]);", *calls, "}"]
    return PRELUDE + "\n".join(lines) + "\n"
