"""Ingredients that decide whether other code runs: at run time, in some builds, or never."""

from dataclasses import replace

from tests.generated.snippets import Snippet
from tests.generated.truth import Promise, Truth, ingredient

THIS_BUILD = ("-DNDEBUG", "-DLEVEL=1")
OTHER_BUILD = ("-DCHECKED", "-DLEVEL=2")
"""Flags that switch on all the code that `THIS_BUILD` switches off."""

# Conditions test remainders, since LLVM may know the range of `x` and fold a comparison.
AT_RUN_TIME = [
    Snippet(ingredient("if"), "if ((int)x % $k != 1) {\n$body\n}"),
    Snippet(ingredient("loop"), "for (int turn$n = 0; turn$n < $k; turn$n++) {\n$body\n}"),
    Snippet(ingredient("lambda"), "[&] {\n$body\n}();", cpp_only=True),
]

IN_THE_OTHER_BUILD = [
    Snippet(ingredient("#if that is off"), text)
    for text in (
        "#ifndef NDEBUG\n$body\n#endif",
        "#ifdef CHECKED\n$body\n#endif",
        "#if LEVEL > 1\n$body\n#endif",
        "#if LEVEL == 1\nx += $k;\n#else\n$body\n#endif",
    )
]

_NEVER = [
    Snippet(
        ingredient("debug() that returns 0"),
        "if (debug$n()) {\n$body\n}",
        "static inline int debug$n(void) { return 0; }",
    ),
    Snippet(
        ingredient("static that nothing writes"),
        "if (verbose$n) {\n$body\n}",
        "static int verbose$n = 0;",
    ),
]

SEEMINGLY_NEVER = [
    Snippet(
        ingredient("static with a setter"),
        "if (verbose$n) {\n$body\n}",
        "static int verbose$n = 0;\nvoid set_verbose$n(int on) { verbose$n = on; }",
    ),
    Snippet(
        ingredient("global that the host updates"),
        "if (verbose$n) {\n$body\n}",
        """
        int verbose$n = 0;
        #pragma omp end declare target
        void set_verbose$n(int on) {
          verbose$n = on;
        #pragma omp target update to(verbose$n)
        }
        #pragma omp declare target
        """,
    ),
    Snippet(
        ingredient("debug() that another build switches on"),
        "if (debug$n()) {\n$body\n}",
        "static inline int debug$n(void) {\n#ifdef NDEBUG\nreturn 0;\n#else\nreturn 1;\n#endif\n}",
    ),
    Snippet(
        ingredient("debug() of the argument"),
        "if (debug$n(x)) {\n$body\n}",
        "static inline int debug$n(double value) { return (int)value % $k == 1; }",
    ),
]

_ON_THE_HOST = [
    Snippet(
        ingredient("only on the host"),
        "if (omp_is_initial_device()) {\n$body\n}",
        headers=("omp.h",),
    ),
    Snippet(ingredient("only on the host"), "#ifndef __NVPTX__\n$body\n#endif"),
]


def never_run(dice, snippet):
    return dice.draw(_NEVER).around(replace(snippet, truth=Truth()))


def run_on_the_host(dice, snippet):
    """Of all promises, only `noescape` binds the host's compile."""
    guarded = dice.draw(_ON_THE_HOST).around(snippet)
    harms = tuple(harm for harm in guarded.truth.harms if harm.promise is Promise.NOESCAPE)
    return replace(guarded, truth=Truth(guarded.truth.ingredients, harms, frozenset(Promise)))
