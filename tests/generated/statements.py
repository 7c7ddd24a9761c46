"""Ingredients that stand alone in a function's body."""

from tests.generated.snippets import Snippet
from tests.generated.truth import Promise, ingredient

AMENABLE, NO_OPENMP, NO_PARALLELISM, NOESCAPE = Promise

PURE = [
    Snippet(ingredient("arithmetic"), "x = x * $k + 1 / (1 + x * x);"),
    Snippet(ingredient("arithmetic"), "x = x > $k ? x - $k : (int)x % $k;"),
    Snippet(
        ingredient("switch"),
        "switch ((int)x & 3) {\ncase 0: x += $k; break;\ncase 1: x *= 2; break;\ndefault: x--;\n}",
    ),
    Snippet(ingredient("math call"), "x = sqrt(fabs(x)) + fmax(x, $k.0);", headers=("math.h",)),
    Snippet(ingredient("math call"), "x = exp(-x * x) + sin(x / $k);", headers=("math.h",)),
    Snippet(ingredient("loop"), "for (int i = 0; i < (int)x % 16; i++) x += 1.0 / ($k + i);"),
    Snippet(ingredient("loop"), "while (x > $k) x /= 2;"),
    Snippet(
        ingredient("local struct"),
        "struct Pair$n a$n = {x, $k}, b$n = a$n;\nb$n.low -= 1;\nx = a$n.high * b$n.low;",
        "struct Pair$n { double low, high; };",
    ),
    Snippet(
        ingredient("constant table"),
        "x += table$n[(int)x & 3];",
        "static const double table$n[4] = {1, $k, 0.5, 8};",
    ),
    Snippet(
        ingredient("local std::array"),
        """
        std::array<double, 4> terms$n{};
        for (int i = 0; i < 4; i++) terms$n[i] = x / (i + $k);
        for (double term : terms$n) x += term;
        """,
        headers=("array",),
        cpp_only=True,
    ),
    Snippet(
        ingredient("lambda that writes a local"),
        """
        double sum$n = 0;
        auto add$n = [&](double term) { sum$n += term; };
        for (int i = 0; i < $k; i++) add$n(x * i);
        x = sum$n;
        """,
        cpp_only=True,
    ),
    Snippet(
        ingredient("local object"),
        "Mean$n mean$n;\nmean$n.add(x);\nmean$n.add($k);\nx = mean$n.sum / mean$n.count;",
        """
        struct Mean$n {
          double sum = 0;
          int count = 0;
          void add(double term) { sum += term, count++; }
        };
        """,
        cpp_only=True,
    ),
]

PRINTF = Snippet(
    ingredient("printf", [AMENABLE]), r'printf("step $n: %g\n", x);', headers=("stdio.h",)
)

SIDE_EFFECTS = [
    PRINTF,
    Snippet(ingredient("global counter", [AMENABLE]), "calls$n++;", "int calls$n;"),
    Snippet(ingredient("static counter", [AMENABLE]), "static int calls$n;\nx += ++calls$n;"),
    Snippet(
        ingredient("malloc", [AMENABLE]),
        """
        int size$n = $k + ((int)x & 63);
        double *heap$n = (double *)malloc(size$n * sizeof(double));
        for (int i = 0; i < size$n; i++) heap$n[i] = x * i;
        x += heap$n[size$n / 2];
        free(heap$n);
        """,
        headers=("stdlib.h",),
    ),
    Snippet(
        ingredient("destructor that counts", [AMENABLE]),
        "Scope$n scope$n;",
        "int exits$n;\nstruct Scope$n { ~Scope$n() { exits$n++; } };",
        cpp_only=True,
    ),
]

THREAD_QUERIES = [
    Snippet(
        ingredient("hardware thread ID", [AMENABLE], debatable=[NO_OPENMP, NO_PARALLELISM]),
        "#ifdef __NVPTX__\nx += __nvvm_read_ptx_sreg_tid_x();\n#endif",
    ),
    # Outside a parallel region, every thread of an SPMD kernel is number 0.
    Snippet(
        ingredient("write by thread 0", [AMENABLE, NO_OPENMP]),
        "if (omp_get_thread_num() == 0) calls$n++;",
        "int calls$n;",
        headers=("omp.h",),
    ),
]

OPENMP = [
    # The runtime gives all threads of a converted kernel the answer of its main thread.
    *(
        Snippet(
            ingredient("OpenMP query", [NO_OPENMP], debatable=[AMENABLE]),
            f"x += omp_{query}();",
            headers=("omp.h",),
        )
        for query in ("get_thread_num", "get_num_threads", "get_team_num", "in_parallel")
    ),
    Snippet(
        ingredient("parallel region", [AMENABLE, NO_OPENMP, NO_PARALLELISM]),
        "#pragma omp parallel for\nfor (int i = 0; i < 64; i++) grid$n[i] += $k;",
        "double grid$n[64];",
    ),
    Snippet(
        ingredient("parallel region on the pointer", list(Promise)),
        "#pragma omp parallel for firstprivate(data)\nfor (int i = 0; i < 4; i++) data[i] += $k;",
    ),
]
