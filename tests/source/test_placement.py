import pytest

from omp_lsp.model import AMENABLE, NO_EXTERNAL_CALLER, NO_OPENMP, Spelling
from omp_lsp.source.editing.placement import (
    add_assumption,
    add_noescape,
    add_static,
    remove_assumption,
    respell,
    respell_together,
    spellings_for,
)
from tests.source.helpers import Source, assumed, compile_, ir_of

GNU, STANDARD, PRAGMA = Spelling.GNU, Spelling.STANDARD, Spelling.PRAGMA
ATTRIBUTE = '[[omp::assume("ompx_spmd_amenable")]]'
STRICT = "-fsyntax-only", "-Wall", "-Wextra", "-Wundef", "-pedantic", "-Werror"
NOESCAPE_MACRO = """\
#ifdef __clang__
#define CLANG_NOESCAPE __attribute__((noescape))
#else
#define CLANG_NOESCAPE
#endif
"""


def added(source, function, spelling, name=AMENABLE):
    return source.edited(add_assumption(source.text, source[function], name, spelling))


def in_ir(source, compiler="clang-19"):
    found = assumed(ir_of(compiler, source))
    return {symbol: names for symbol, names in found.items() if names}


@pytest.mark.parametrize(
    ("code", "name", "used_from_c", "expected"),
    [
        ("void f();", "a.cpp", False, (STANDARD, PRAGMA, GNU)),
        ("void f();", "a.hpp", False, (STANDARD, PRAGMA, GNU)),
        ("void f();", "a.hpp", True, (PRAGMA, GNU)),
        ("void f();", "a.h", False, (PRAGMA, GNU)),
        ("void f(int &);", "a.h", False, (STANDARD, PRAGMA, GNU)),
        ("template <class T> T f();", "a.hpp", False, (PRAGMA, STANDARD, GNU)),
        ("struct S { friend void f(S); };", "a.cpp", False, (PRAGMA, GNU)),
    ],
)
def test_the_order_of_spellings(code, name, used_from_c, expected):
    source = Source(code, name, Source("").language)
    assert spellings_for(source.text, source["f"], frozenset(Spelling), used_from_c) == expected
    assert spellings_for(source.text, source["f"], frozenset([PRAGMA]), used_from_c) == (PRAGMA,)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("  [[a]] void f();", "  @ [[a]] void f();"),
        ("template <class T>\nT f(T);", "template <class T>\n@ T f(T);"),
        ('extern "C" void f();', 'extern "C" @ void f();'),
        ("int g(), *f(int n = 1); // why\n", "int g(), *f(int n = 1); // why\n@ int *f(int n);\n"),
        ("struct S {\n  int g(), f();\n};", "struct S {\n  int g();\n  @ int f();\n};"),
        ("#ifdef X\ninline\n#endif\nint f();", "@\n#ifdef X\ninline\n#endif\nint f();"),
    ],
)
def test_where_the_attribute_goes(before, after):
    assert str(added(Source(before), "f", STANDARD)) == after.replace("@", ATTRIBUTE)


def test_the_pragma_keeps_comments_indentation_and_line_ends():
    source = Source("int x;\r\n\t/// Doc.\r\n\tint f(void); // why", "a.c")
    guard = "\t#if defined(__clang__) && defined(_OPENMP)"
    assert str(added(source, "f", PRAGMA)).split("\r\n") == [
        "int x;",
        *[guard, "\t#pragma omp begin assumes ext_spmd_amenable", "\t#endif"],
        *["\t/// Doc.", "\tint f(void); // why"],
        *[guard, "\t#pragma omp end assumes /* ext_spmd_amenable */", "\t#endif"],
    ]


def test_two_fixes_of_one_declaration_combine():
    source = Source("void f(void);\nvoid g(void);\nvoid use(void) { f(); g(); }\n", "a.c")
    names = AMENABLE, NO_OPENMP
    edits = [e for name in names for e in add_assumption(source.text, source["f"], name, PRAGMA)]
    assert in_ir(source.edited(edits)) == {"f": set(names)}


def test_no_external_caller_passes_werror():
    source = added(Source('extern "C" void f() {}'), "f", STANDARD, NO_EXTERNAL_CALLER)
    names = assumed(ir_of("clang-19", source, "-Wall", "-Werror"))["f"]
    assert names == {"ompx_no_external_caller_in_target_region"}


def test_a_declaration_in_a_body_is_repeated_outside_it():
    source = Source("void use(void) {\n  int f(int), g(int);\n  f(g(1));\n}\n", "a.c")
    assert in_ir(added(source, "f", PRAGMA)) == {"f": {AMENABLE}}


@pytest.mark.parametrize("spelling", Spelling)
@pytest.mark.parametrize("name", ["a.cpp", "a.hpp"])
@pytest.mark.parametrize(
    "code",
    [
        "void f();",
        "\ufeffvoid f();\n",
        "int a;void f();int b;\r\n",
        "struct S { void f(); };",
        "  int a; /* one\n two */ void f(); /* three\n */\n",
        "#ifdef __clang__\nvoid f();\n#endif\n",
        'template <class T>\r  T f(T) { return "}"; } // why',
        '#ifdef __cplusplus\nextern "C"\n#endif\nvoid f();\n',
    ],
)
def test_removing_undoes_adding(code, name, spelling):
    source = Source(code, name)
    fixed = added(source, "f", spelling)
    assert fixed.covered() == {(AMENABLE, "f")}
    assert (
        fixed.edited(remove_assumption(fixed.text, *fixed.written, fixed["f"])).data == source.data
    )


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('[[omp::assume("x,y")]] void f();', '[[omp::assume("y")]] void f();'),
        ('[[omp::assume("y,x")]] void f();', '[[omp::assume("y")]] void f();'),
        ('[[cold, omp::assume("x")]] void f();', "[[cold]] void f();"),
        ('void f() __attribute__((assume("x")));', "void f();"),
        ('  [[omp::assume("x")]]\n  void f();', "  void f();"),
        ('[[omp::assume("x")]] // why\nvoid f();', "// why\nvoid f();"),
        ('[[omp::assume("x")]] void f(), g();', 'void f();\n[[omp::assume("x")]] void g();'),
        ("#pragma omp assumes x no_openmp\nvoid f();", "#pragma omp assumes no_openmp\nvoid f();"),
        ("#pragma omp assumes x\nvoid f();", "void f();"),
        ('_Pragma("omp begin assumes x") void f(); _Pragma("omp end assumes")', "void f();"),
    ],
)
def test_removal_takes_one_name(before, after):
    source = Source(before)
    written = next(each for each in source.written if each.name == "x")
    assert str(source.edited(remove_assumption(source.text, written, source["f"]))) == after


BLOCKS = """\
#ifdef _OPENMP
#pragma omp begin assumes ext_spmd_amenable no_parallelism
#endif
void a(void);
#pragma omp begin assumes no_openmp
void b(void), c(void);
void d(void);
#pragma omp end assumes
void e(void);
#ifdef _OPENMP
#pragma omp end assumes
#endif
void use(void) { a(); b(); c(); d(); e(); }
"""


@pytest.mark.parametrize("function", "abcde")
def test_the_rest_of_a_block_keeps_its_assumption(function):
    source = Source(BLOCKS, "a.c")
    fixed = source.edited(remove_assumption(source.text, source.written[0], source[function]))
    expected = source.covered() - {(AMENABLE, function)}
    assert {(name, symbol) for symbol, names in in_ir(fixed).items() for name in names} == expected
    assert all(each.declarations for each in fixed.written)


@pytest.mark.parametrize(
    ("code", "name", "spelling"),
    [
        ('[[omp::assume("omp_spmd_amenable")]] void f();', "a.cpp", STANDARD),
        ('[[clang::assume("ompx_spmd_amenable")]] void f();', "a.cpp", STANDARD),
        ('void f() __attribute__((assume("ompx_spmd_amenable")));', "a.cpp", STANDARD),
        ('[[omp::assume("ompx_spmd_amenable")]] void f(void);', "a.c", PRAGMA),
        ('__attribute__((assume("omp_spmd_amenable")))\nvoid f(void);', "a.c", PRAGMA),
        (
            "#pragma omp begin assumes ext_ompx_spmd_amenable\nvoid f();\n#pragma omp end assumes",
            "a.c",
            PRAGMA,
        ),
    ],
)
def test_a_respelled_assumption_reaches_the_ir(code, name, spelling):
    source = Source(code + "\nvoid use(void) { f(); }\n", name)
    fixed = source.edited(respell(source.text, *source.written, AMENABLE, spelling))
    assert list(in_ir(fixed).values()) == [{AMENABLE}]
    assert [(each.name, each.spelling) for each in fixed.written] == [(AMENABLE, spelling)]


def test_a_file_full_of_rejected_attributes_is_respelled_at_once():
    source = Source(
        '__attribute__((assume("ompx_spmd_amenable,omp_no_openmp"))) void f(void), g(void);\n'
        'void h(void) __attribute__((cold, assume("omp_no_openmp")));\n'
        "void use(void) { f(); g(); h(); }\n",
        "a.c",
    )
    fixed = source.edited(
        respell_together(source.text, {w: w.name for w in source.written}, PRAGMA)
    )
    assert in_ir(fixed) == in_ir(source, "clang-16")


def test_a_macro_is_respelled_in_place():
    source = Source('#define PURE __attribute__((assume("omp_spmd_amenable")))\n')
    fixed = source.edited(respell(source.text, *source.written, AMENABLE, STANDARD))
    assert str(fixed) == f"#define PURE {ATTRIBUTE}\n"
    assert respell(source.text, *source.written, AMENABLE, PRAGMA) == ()


@pytest.mark.parametrize("name", ["a.cpp", "a.hpp"])
def test_noescape(name):
    source = Source(
        "void f(int n, double *, double a[3],\n  [[maybe_unused]] double &r, void (*g)(int));\n"
        "void use(double *p) { f(1, p, p, *p, 0); }\n",
        name,
    )
    assert add_noescape(source.text, source["f"], 0) == ()
    assert add_noescape(source.text, source["f"], 5) == ()
    fixed = source.edited(
        [e for i in range(1, 5) for e in add_noescape(source.text, source["f"], i)]
    )
    declared = next(line for line in ir_of("clang-19", fixed).splitlines() if "declare" in line)
    assert declared.count("nocapture") == 4
    compile_("g++", fixed, *(STRICT if name == "a.hpp" else STRICT[:1]))
    assert [each.parameter for each in fixed.written if not each.in_macro] == [1, 2, 3, 4]
    assert add_noescape(fixed.text, fixed["f"], 1) == ()
    while marks := [each for each in fixed.written if not each.in_macro]:
        fixed = fixed.edited(remove_assumption(fixed.text, marks[0], fixed["f"]))
    assert fixed.data.removeprefix(NOESCAPE_MACRO.encode() + b"\n") == source.data


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("#pragma once\n", "void f(int *p);\n"),
        ("// Licence\n#ifndef A_H\n#define A_H\n#include <math.h>\n", "void f(int *p);\n#endif\n"),
        ("#pragma once\n", '#ifdef X\n#include "x.h"\nint x;\n#endif\nvoid f(int *p);\n'),
        ("#pragma once\n", "#pragma omp declare target\n#define N 1\nvoid f(int *p);\n"),
    ],
)
def test_where_a_header_defines_its_noescape_macro(above, below):
    source = Source(above + below, "a.h")
    fixed = source.edited(add_noescape(source.text, source["f"], 0))
    assert str(fixed) == f"{above}\n{NOESCAPE_MACRO}\n" + below.replace(
        "(int", "(CLANG_NOESCAPE int"
    )


def test_neighbours_share_a_block():
    source = Source(
        "void a(void);\n/** Doc. */\nvoid b(void);\nvoid c(void);\nvoid d(void);\n", "a.h"
    )
    for name in "acb":
        source = added(source, name, PRAGMA)
    assert str(source).count("begin assumes") == str(source).count("end assumes") == 1
    assert source.covered() == {(AMENABLE, name) for name in "abc"}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("void f() {}", "static void f() {}"),
        ("[[a]] inline extern void f();", "[[a]] inline static void f();"),
        ("template <class T> T f(T);", "template <class T> static T f(T);"),
        ('extern "C" { void f(); }', 'extern "C" { static void f(); }'),
        ("void g(), f();", "void g();\nstatic void f();"),
        ('extern "C" void f();', None),
        ("struct S { void f(); };", None),
        ("void S::f() {}", None),
        ("template <> void f<int>() {}", None),
        ("static void f();", None),
    ],
)
def test_static(before, after):
    source = Source(before)
    edits = add_static(source.text, source["f"])
    assert (str(source.edited(edits)) if edits else None) == after
