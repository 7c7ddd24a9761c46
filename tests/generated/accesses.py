"""Ingredients that reach memory: an action, on a target, by a pointer that took some detours.

The same detours lead to local and to shared memory, so a prover must follow them.
"""

from dataclasses import replace

from tests.generated.snippets import Snippet
from tests.generated.truth import Promise, ingredient

AMENABLE, NO_OPENMP, _, NOESCAPE = Promise

# A target and each detour declare the pointer `$to`. A detour and an action use `$from`.
LOCAL = Snippet(
    ingredient("local array"),
    "double local$n[4] = {x, $k, 2, 3};\ndouble *$to = local$n;\n$body\nx += local$n[(int)x & 3];",
)
GLOBAL = Snippet(
    ingredient("global array"), "double *$to = global$n;\n$body", "double global$n[4] = {$k, 1};"
)
STATIC = Snippet(
    ingredient("static array"),
    "static double memo$n[4] = {$k, 1};\ndouble *$to = memo$n;\n$body\nx += memo$n[(int)x & 3];",
)
PARAMETER = Snippet(ingredient("pointer parameter"), "double *$to = data;\n$body")

PLAIN_DETOURS = [
    Snippet(
        ingredient("choice of pointers"),
        "double spare$n[4] = {0};\ndouble *$to = (int)x & 1 ? spare$n : $from;\n$body",
    ),
    Snippet(
        ingredient("pointer in a local struct"),
        "struct View$n view$n = {4, $from};\ndouble *$to = view$n.items;\n$body",
        "struct View$n { int size; double *items; };",
    ),
    Snippet(
        ingredient("returned pointer"),
        "double *$to = skip$n($from, (int)x & 1);\n$body",
        "static double *skip$n(double *items, int count) { return items + count; }",
    ),
    Snippet(
        ingredient("returned reference"),
        "double *$to = &Span$n{$from}[1];\n$body",
        "struct Span$n {\ndouble *items;\ndouble &operator[](int i) { return items[i]; }\n};",
        cpp_only=True,
    ),
    Snippet(
        ingredient("pointer captured by reference"),
        "auto act$n = [&] {\ndouble *$to = $from;\n$body\n};\nact$n();",
        cpp_only=True,
    ),
]

OBSCURE_DETOURS = [
    Snippet(
        ingredient("array of pointers"),
        """
        double spare$n[4] = {0};
        double *rows$n[2] = {spare$n, $from};
        double *$to = rows$n[(int)x & 1];
        $body
        """,
    ),
    Snippet(
        ingredient("pointer through an integer"),
        "unsigned long bits$n = (unsigned long)$from;\ndouble *$to = (double *)bits$n;\n$body",
    ),
    Snippet(
        ingredient("pointer redirected by a helper"),
        "double spare$n[4] = {0};\ndouble *$to = spare$n;\naim$n(&$to, $from);\n$body",
        "static void aim$n(double **pointer, double *at) { *pointer = at; }",
    ),
    Snippet(
        ingredient("pointer in a copied struct"),
        """
        double spare$n[4] = {0};
        struct Box$n full$n = {4, $from}, copy$n = {4, spare$n};
        copy$n = full$n;
        double *$to = copy$n.items;
        $body
        """,
        "struct Box$n { int size; double *items; };",
    ),
    Snippet(
        ingredient("pointer redirected in a loop"),
        """
        double spare$n[4] = {0};
        double *$to = spare$n;
        for (int pass$n = 0; pass$n < $k; pass$n++) {
          $body
          $to = $from;
        }
        """,
    ),
]

READS = [Snippet(ingredient("read"), "x += $from[0] * $from[1];")]
WRITES = [
    Snippet(ingredient("store"), "$from[1] += x;"),
    Snippet(
        ingredient("store in a helper"),
        "bump$n($from, x);",
        "static void bump$n(double *out, double by) { out[0] += by; }",
    ),
    Snippet(
        ingredient("memcpy"),
        "double next$n[2] = {$from[1], x};\nmemcpy($from, next$n, sizeof next$n);",
        headers=("string.h",),
    ),
    Snippet(
        ingredient("memset"),
        "x += $from[0];\nmemset($from, 0, 2 * sizeof(double));",
        headers=("string.h",),
    ),
]
ATOMICS = [
    Snippet(ingredient("omp atomic", debatable=[NO_OPENMP]), "#pragma omp atomic\n$from[0] += x;"),
    Snippet(
        ingredient("atomic builtin"), "__atomic_fetch_add((long *)$from, $k, __ATOMIC_RELAXED);"
    ),
]
KEEPS = [
    Snippet(ingredient("pointer kept"), "kept$n = $from;", "double *kept$n;"),
    Snippet(
        ingredient("pointer kept in a struct"),
        "struct Note$n note$n = {x, $from + 1};\nlatest$n = note$n;",
        "struct Note$n { double value; double *where; };\nstruct Note$n latest$n;",
    ),
    Snippet(
        ingredient("pointer kept in a static"),
        "static double *last$n;\nif (last$n) x += *last$n;\nlast$n = $from;",
    ),
]
FREES = [Snippet(ingredient("free"), "if ($from[0] < 0) free($from);", headers=("stdlib.h",))]


def harmless_access(dice, promise):
    choices = [(WRITES, LOCAL), (READS, PARAMETER)]
    if promise is not AMENABLE:
        choices += [(WRITES, PARAMETER), (WRITES, GLOBAL)]
    detours = [dice.draw(PLAIN_DETOURS)] if dice.chance(0.5) else []
    return _access(dice, *dice.choice(choices), detours)


def harmful_access(dice, promise):
    """An access that breaks the amenable assumption, or `noescape`."""
    if promise is NOESCAPE:
        return _hidden_access(dice, dice.choice([KEEPS, KEEPS, ATOMICS, FREES]), PARAMETER)
    actions = dice.choice([WRITES, WRITES, WRITES, ATOMICS])
    return _hidden_access(dice, actions, dice.choice([GLOBAL, STATIC, PARAMETER, PARAMETER]))


def kept_pointer(dice):
    return _hidden_access(dice, KEEPS, PARAMETER)


def _hidden_access(dice, actions, target):
    detours = [dice.draw(PLAIN_DETOURS + OBSCURE_DETOURS) for _ in range(dice.randint(0, 2))]
    return _access(dice, actions, target, detours)


def _broken_promises(actions, target):
    if actions is READS or target is LOCAL:
        return []
    return [AMENABLE, NOESCAPE] if target is PARAMETER and actions is not WRITES else [AMENABLE]


def _access(dice, actions, target, detours):
    action = dice.draw(actions)
    (name,) = action.truth.ingredients
    harm = ingredient(name, _broken_promises(actions, target))
    snippet = replace(action, truth=action.truth | harm)
    for outer in [*detours, dice.draw([target])]:
        pointer = f"p{next(dice.numbers)}"
        inner = replace(snippet, code=snippet.code.replace("$from", pointer))
        snippet = replace(outer, code=outer.code.replace("$to", pointer)).around(inner)
    return snippet
