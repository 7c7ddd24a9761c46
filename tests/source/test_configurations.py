"""Rewritten conditions must select the code that the real preprocessor selects under `-D`."""

import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from omp_lsp.source.editing import configurations
from omp_lsp.source.editing.configurations import Subject
from tests.support.tools import need

NAMES = ("A", "B")
tests = st.builds(
    str.format,
    st.sampled_from(["defined({})", "defined {}", "!defined ( {} )", "{}", "{} > 1", "({}==2)"]),
    st.sampled_from(NAMES),
)
conditions = st.one_of(
    tests, st.builds("{} {} \\\n {} /* A */".format, tests, st.sampled_from(["&&", "||"]), tests)
)
openings = st.one_of(
    conditions.map("#if {}".format),
    st.builds("# {} {}".format, st.sampled_from(["ifdef", "ifndef"]), st.sampled_from(NAMES)),
)
blocks = st.recursive(
    st.just("word;"),
    lambda inner: st.builds(
        "{}\n{}\n#elif {}\n{}\n#else\nword;\n#endif".format, openings, inner, conditions, inner
    ),
    max_leaves=4,
)


def numbered(text):
    first, *rest = text.split("word")
    return first + "".join(f"word{number}{part}" for number, part in enumerate(rest))


def selected(data, *flags):
    command = [need("clang-19"), "-E", "-P", *flags, "-x", "c", "-"]
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout.split()


@settings(max_examples=25)
@given(blocks, st.tuples(*[st.sampled_from([None, 0, 1, 2])] * 2), st.sampled_from(["\n", "\r\n"]))
def test_a_configuration_selects_what_its_flags_would(block, values, newline):
    data = (numbered(block) + "\n").replace("\n", newline).encode()
    chosen = dict(zip(NAMES, values, strict=True))
    flags = [f"-D{name}={value}" for name, value in chosen.items() if value is not None]
    rewritten = configurations.configured(data, {n.encode(): v for n, v in chosen.items()}, ())
    assert selected(rewritten, "-DA=7") == selected(data, *flags)


@settings(max_examples=8)
@given(blocks)
def test_the_configurations_reach_every_branch_that_some_build_does(block):
    data, path = f"void f() {{\n{numbered(block)}\n}}\n".encode(), Path("a.c")
    bodies = [configurations.statement_at(data, 0)]
    subject = Subject({path: bodies}, frozenset(), frozenset())
    found = configurations.combinations(configurations.deciding_macros({path: data}, subject))
    together = b"".join(configurations.configured(data, each, bodies) for each in found)
    values = ["#undef {}\n", *(f"#undef {{0}}\n#define {{0}} {n}\n" for n in range(4))]
    builds = (a.format("A") + b.format("B") for a in values for b in values)
    assert set(selected(together)) == set(selected(b"".join(b.encode() + data for b in builds)))


@pytest.mark.parametrize(
    "statement",
    [
        "double f(int x)\n{\n  if (x) { return 1; }\n  return 0;\n}",
        "Cell::Cell() : a{1},\n  b{2} {\n  c = '}';\n}",
        "#pragma omp target\n  for (int i = 0; i < n; i++)\n    a[i] = 0;",
        "int first; void second() {\n}",
        "  launch(n, [=](int i) {\n    a[i] = 0;\n  });",
    ],
)
def test_a_statement_ends_where_it_does(statement):
    data = f"{statement}\nint next;\n".encode()
    assert data[slice(*configurations.statement_at(data, 0))].decode() == statement


@pytest.mark.parametrize(
    ("text", "macros"),
    [
        ("#ifndef API_H\n#define API_H\nint f();\n#endif\n", set()),
        ("#if !defined(API_H)\n#define API_H 1\nint f();\n#endif\n", set()),
        ("#ifdef HAVE_NETCDF_H\nint f();\n#endif\n", {b"HAVE_NETCDF_H"}),
        ("#ifndef HAVE_NETCDF_H\nint f();\n#endif\n", {b"HAVE_NETCDF_H"}),
        ("void f() {\n#ifndef QUIET_H\n#define QUIET_H\n  g();\n#endif\n}\n", {b"QUIET_H"}),
    ],
)
def test_an_include_guard_is_known_by_its_form_and_not_by_its_name(text, macros):
    assert set(configurations.tested_macros(text.encode())) == macros
