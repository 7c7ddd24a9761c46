"""Seeded C programs of several files, made of the constructs that decide a kernel's verdict."""

import random

FILES = 3
KERNELS = 12
HELPERS = 16
_LINES_PER_FILE = 1000
_OPAQUE = {
    "opaque": "",
    "opaque_no_openmp": "no_openmp",
    "opaque_no_parallelism": "no_parallelism",
    "opaque_amenable": "ext_spmd_amenable",
}
_PARAMETERS = "(double *a, int n)"


def _assuming(clause, text):
    if not clause:
        return text
    return f"#pragma omp begin assumes {clause}\n{text}\n#pragma omp end assumes"


def _region(statement):
    return f"#pragma omp parallel for\nfor (int i = 0; i < n; i++) {{\n{statement}\n}}"


class _Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.home = [self.random.randrange(FILES) for _ in range(HELPERS)]
        self.static = [self.random.random() < 0.3 for _ in range(HELPERS)]
        clauses = ["", "no_openmp", "no_parallelism", "ext_spmd_amenable"]
        self.clause = self.random.choices(clauses, [20, 1, 1, 1], k=HELPERS)

    def call(self, file, first):
        """Helpers mostly call later ones. A call to any, on a smaller size, makes recursion."""
        visible = [n for n in range(HELPERS) if not self.static[n] or self.home[n] == file]
        later = [n for n in visible if n >= first]
        if later and self.random.random() < 0.9:
            return f"x += helper{self.random.choice(later)}(a, n);"
        return f"if (n > 1) x *= helper{self.random.choice(visible)}(a, n / 2);"

    def statement(self, file, first, may_open_regions=True):
        call, slot = self.call(file, first), self.random.randrange(8)
        regions = {
            _region("a[i] = a[i] * 3 + 1;"): 14,
            _region(f"double x = i;\n{self.call(file, first)}\na[i] = x;"): 3,
            _region("#pragma omp parallel num_threads(2)\na[i] += 1;"): 1,
            "#pragma omp task firstprivate(a)\na[7] = 1;": 0.5,
        }
        choices = {
            f"x = x * a[{slot}] + n;": 10,
            f"a[{slot}] = x;": 6,
            "total += x;": 3,
            call: 18,
            "x += opaque(n);": 2,
            "x += opaque_no_openmp(n);": 4,
            "x += opaque_no_parallelism(n);": 2,
            "x += opaque_amenable(n);": 3,
            "x += hook(n);": 0.5,
            **(regions if may_open_regions else {}),
        }
        return self.random.choices(list(choices), list(choices.values()))[0]

    def helper(self, number):
        file, count = self.home[number], self.random.randint(1, 2)
        body = [self.statement(file, number + 1, not self.clause[number]) for _ in range(count)]
        marks = "static " * self.static[number]
        marks += "__attribute__((noinline)) " * (self.random.random() < 0.4)
        head = f"{marks}double helper{number}{_PARAMETERS} {{\ndouble x = a[n];"
        return "\n".join([head, *body, "return x;\n}"])

    def kernel(self, number, file):
        head = f"void kernel{number}{_PARAMETERS} {{\n#pragma omp target"
        if self.random.random() < 0.12:
            loop = f"for (int i = 0; i < n; i++) {{\ndouble x = i;\n{self.call(file, 0)}"
            return f"{head} teams distribute parallel for map(a[0:n])\n{loop}\na[i] = x;\n}}\n}}"
        body = [self.statement(file, 0) for _ in range(self.random.randint(1, 3))]
        # A task may not stand directly in `teams`.
        if self.random.random() < 0.7 and not any("omp task" in each for each in body):
            head += " teams"
        return "\n".join([f"{head} map(a[0:n])\n{{\ndouble x = a[1];", *body, "a[0] = x;\n}\n}"])

    def prototype(self, number):
        text = f"{'static ' * self.static[number]}double helper{number}{_PARAMETERS};"
        return _assuming(self.clause[number], text)

    def header(self):
        opaque = [_assuming(clause, f"double {name}(int);") for name, clause in _OPAQUE.items()]
        shared = [self.prototype(n) for n in range(HELPERS) if not self.static[n]]
        data = ["extern double total;", "extern double (*hook)(int);"]
        return _on_device([*data, *opaque, *shared])

    def source(self, file):
        own = [n for n in range(HELPERS) if self.home[n] == file]
        device = ["double total;", "double (*hook)(int);"] if file == 0 else []
        device += [self.prototype(n) for n in own if self.static[n]]
        device += map(self.helper, own)
        kernels = [self.kernel(n, file) for n in range(KERNELS) if n % FILES == file]
        # Each kernel gets a line number of its own, by which LLVM's remarks are matched to it.
        padding = "\n" * (_LINES_PER_FILE * file)
        return "\n".join([f'#include "shared.h"{padding}', _on_device(device), *kernels, ""])


def _on_device(parts):
    return "\n".join(["#pragma omp declare target", *parts, "#pragma omp end declare target\n"])


def program(seed):
    """{file name: text}"""
    writer = _Writer(seed)
    return {"shared.h": writer.header(), **{f"part{n}.c": writer.source(n) for n in range(FILES)}}
