"""Writes time loops around kernels, in the forms that a fix could trip over.

Some are right and copy too much, and the others lack an update, a map or a data-sharing clause.
With its directives ignored, each prints what it is meant to.
"""

import random

from tests.mappings.generator import KERNEL, Scenario

EACH = "for (int i = 0; i < n; i++)"
LOOP_PRAGMAS = (
    "#pragma GCC ivdep",
    "#pragma GCC unroll 2",
    "#ifdef __clang__\n#pragma nounroll\n#else\n#pragma GCC ivdep\n#endif",
)
HOST_WRITES = (
    "u[0] = step;",
    "u[0] = step; u[n - 1] = 2 * step;",
    "if (step % 2) u[1] = 7;",
    "if (step == 1)\nu[2] = 7;\nelse\nu[3] = step;",
    "for (int k = 0; k < 3; k++) u[k] = step + k;",
    "for (int k = 2; k <= 4; k++) {\nu[n - 6 + k] = step;\n}",
    "for (int k = 0; k < 6; k += 2) u[k] = step;",
    "for (int k = 0; k < 6; k++) if (k > step) u[k] = step;",
    f"if (step == 2) {EACH} u[i] = i;",
    f"{EACH} v[i] = step + i;",
    "v[step] = 1;",
    "{name}_edge(u, n, step);",
    "{name}_now_and_then(u, n, step);",
)
HOST_READS = (
    "sum = sum * 3 + u[n / 2];",
    "if (step % 2) sum = sum * 3 + u[1];",
    "if (step == 0) sum++;\nelse if (u[3] % 2) sum += 5;",
    f"#pragma GCC unroll 2\n{EACH} sum = sum * 3 + u[i];",
    "{name}_show(u, n);",
)
BEFORE_LEAVING = ("", "sum++;", "sum += u[4];", "u[5] = 9;", "v[5] = 9;", "{name}_show(u, n);")
SCRATCH = (
    ("word t = 0;", "t = v[i] + 1; u[i] += t * t;", ""),
    ("word t = 0;", "if (v[i] % 2) t = 3; else t = v[i]; u[i] += t;", ""),
    ("word t = 5;", "if (v[i] % 7 == 3) t = v[i]; u[i] += t;", ""),
    ("int j;", "for (j = 0; j < 3; j++) u[i] += j;", ""),
    ("word t[3] = {1, 5, 7};", "t[0] = i; u[i] += t[0] + t[1] + t[2];", ""),
    ("word t[2] = {1, 5};", "t[0] = i; t[1] = v[i]; u[i] += t[0] * t[1];", ""),
    ("word t[2] = {1, 5};", "t[0] = i; t[1] = v[i]; u[i] += t[0] * t[1];", "sum += t[1];"),
    ("word t[2] = {1, 5};", "t[0] = i; u[i] += t[1]; t[1] = t[0];", ""),
    ("word t[4] = {0};", "for (int k = 0; k < 4; k++) t[k] = i + k; u[i] += t[3] * t[1];", ""),
    ("word t[4] = {9, 9, 9, 9};", "for (int k = 0; k < 2; k++) t[k] = i; u[i] += t[3] * t[1];", ""),
    ("word t = 0;", "t += v[i];", "sum += t;"),
)
"""A declaration, a loop's body, and what the host does afterwards."""


def scenario(seed):
    chance, name = random.Random(seed), f"case_{seed}"
    kind = chance.choice([_copying, _copying, _copying, _stale, _stale, _racing, _mismapped])
    lines = [
        f"static void {name}_show(word *a, int n) {{ {EACH} sum = sum * 3 + a[i]; }}",
        f"static int {name}_restart(word *a, int n) {{ {EACH} a[i] = 40 + i; return 1; }}",
        f"static void {name}_edge(word *a, int n, int step) {{",
        "a[n - 1] = step;",
        "}",
        f"static void {name}_now_and_then(word *a, int n, int step) {{",
        f"if (step == 2) {EACH} a[i] = 1;",
        "}",
        f"static void {name}(int n, int f, int g) {{",
        "word *u = malloc(n * sizeof *u), *v = malloc(n * sizeof *v);",
        f"{EACH} u[i] = i, v[i] = 3 * i;",
        *(line.replace("{name}", name) for line in kind(chance)),
        f"{name}_show(u, n);",
        "}",
    ]
    planted = None if kind is _copying else kind.__name__
    return Scenario(name, "\n".join(lines).splitlines(), planted)


def _kernel(clauses, body="u[i] += v[i] + step;"):
    return [f"{KERNEL} {clauses}".rstrip(), f"{EACH} {{ {body} }}"]


def _time_loop(chance, body, may_return):
    """The body with a way out of it, under one of the statements that repeat."""
    ways = ["break;", "continue;", *["return;"] * may_return]
    if chance.random() < 0.5:
        leaving = f"if (step == {chance.choice([2, 3, 9])}) {{"
        body = [*body, leaving, chance.choice(BEFORE_LEAVING), chance.choice(ways), "}"]
    first = chance.choice(["0", "0", "0", "{name}_restart(u, n)", "u[1] % 2"])
    steps = chance.choice(["4", "n / 8"])
    pragma = [chance.choice(LOOP_PRAGMAS)] if chance.random() < 0.25 else []
    form = chance.choice(["for", "for", "for", "while", "do"])
    if form == "for":
        start, loop = [], [f"for (int step = {first}; step < {steps}; step++) {{", *body, "}"]
    elif form == "while":
        start, loop = ["int step = -1;"], [f"while (++step < {steps}) {{", *body, "}"]
    else:
        start, loop = ["int step = 0;"], ["do {", *body, f"}} while (++step < {steps});"]
    outer = chance.choice(
        [
            *[""] * 4,
            "if (n > 3)",
            "for (int run = 0; run < 2; run++)",
            "for (int run = 0; run < 2; u[run++] = 0)",
            "for (int run = 0; run < 2; sum += u[run++])",
        ]
    )
    return [*start, outer, *pragma, *loop]


def _copying(chance):
    maps = f"map(tofrom : u[0 : n]) map({chance.choice(['to', 'tofrom'])} : v[0 : n])"
    body = _kernel(maps)
    if chance.random() < 0.3:
        device = chance.choice(["", "device(1)"])
        body += _kernel(f"{device} map(to : u[0 : n]) reduction(+ : sum)", "sum += u[i];")
    if chance.random() < 0.3:
        body.append(chance.choice([*HOST_READS, *HOST_WRITES]))
    return _time_loop(chance, body, may_return=True)


def _stale(chance):
    body = _kernel("", chance.choice(["u[i] += v[i] + u[i] % 5;", "if (i) u[i] += v[i] + u[0];"]))
    if chance.random() < 0.7:
        body.insert(0, chance.choice(HOST_WRITES))
    else:
        body.append(chance.choice(HOST_READS))
    loop = [f"for (int step = 0; step < {chance.choice(['4', 'n / 8'])}; step++) {{", *body, "}"]
    if chance.random() < 0.5:
        return ["#pragma omp target data map(tofrom : u[0 : n]) map(to : v[0 : n])", *loop]
    enter = "#pragma omp target enter data map(to : u[0 : n], v[0 : n])"
    leave = "#pragma omp target exit data map(from : u[0 : n]) map(release : v[0 : n])"
    return [enter, *loop, leave]


def _racing(chance):
    declaration, body, after = chance.choice(SCRATCH)
    maps = "map(tofrom : u[0 : n]) map(to : v[0 : n])" if "v[" in body else "map(u[0 : n])"
    if chance.random() < 0.6:
        return [declaration, *_kernel(maps, body), after]
    directives = [f"#pragma omp target {maps}", "#pragma omp teams distribute parallel for"]
    return [declaration, *directives, f"{EACH} {{ {body} }}", after]


def _mismapped(chance):
    body = chance.choice(["u[i] = v[i];", "u[i] += v[i];", "if (i % 2) u[i] = v[i];"])
    items = {"u": "map(tofrom : u[0 : n])", "v": "map(to : v[0 : n])"}
    wrong = chance.choice(
        ["map(to : {}[0 : n])", "map(from : {}[0 : n])", "map(alloc : {}[0 : n])"]
    )
    wrong = chance.choice([wrong, wrong, "map({})", "map(to : {})", "map({}[:0])", ""])
    name = chance.choice("uuv")
    items[name] = wrong.format(name)
    kernel = _kernel(" ".join(items.values()), body)
    # With no read between them, the first kernel's result would be needless.
    return [*kernel, "{name}_show(u, n);", *kernel] if chance.random() < 0.3 else kernel
