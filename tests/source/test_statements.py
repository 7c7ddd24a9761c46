"""Where statements end, and how a region's text uses a variable."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from omp_lsp.source.directives.statements import statement_at
from omp_lsp.source.directives.variables import mention_at, reduction_operator

SIMPLE = st.sampled_from(["a = f(b, ';');", "{ int v[] = {1}; }", "EACH(i) { g(); }", ";"])
FORMS = [
    "for (;;) %s",
    "if (a) { %s } else if (b) x(); else y();",
    "do %s while (a);",
    "try { %s } catch (A) {} catch (...) {}",
    "while (a) // }\n%s",
    "\n#pragma omp parallel\n%s",
]
STATEMENTS = st.recursive(
    SIMPLE, lambda inner: st.builds(str.__mod__, st.sampled_from(FORMS), inner)
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(STATEMENTS, min_size=1, max_size=4))
def test_each_statement_of_a_block_is_found_from_its_end(statements):
    data, ranges = b"void f() {", []
    for statement in statements:
        data += b"\n#pragma omp target update to(a)\n" + statement.encode()
        ranges.append((len(data) - len(statement.lstrip()), len(data)))
    assert [statement_at(data + b"}", end - 1) for _, end in ranges] == ranges


@pytest.mark.parametrize(
    ("body", "operator"),
    [
        ("s += a[i]; if (b) s--;", "+"),
        ("s = s * (a + b);", "*"),
        ("s = a[i] * b + s; p.s = 1;", "+"),
        ("s = fmin(a[i], s);", "min"),
        ("if (s < a[i]) s = a[i];", "max"),
        ("s = a[i] < s ? a[i] : s;", "min"),
        ("s = s * a + b;", None),
        ("s = a - s;", None),
        ("s += s;", None),
        ("s += 1; s *= 2;", None),
        ("b[i] = s += 1;", None),
        ("s += 1; b[i] = s;", None),
        ("if (a[i] > s) { s = a[i]; at = i; }", None),
    ],
)
def test_a_reduction_is_recognized(body, operator):
    data = f"{{ {body} }}".encode()
    assert reduction_operator(data, (0, len(data)), "s") == operator


@pytest.mark.parametrize(
    ("marked", "name"),
    [
        ("x = @g->v[i];", "g->v"),
        ("a[f(i)].@x = 1;", "a[f(i)].x"),
        ("sum @+= 1;", "sum"),
        ("@*p;", "p"),
    ],
)
def test_an_access_is_named_as_the_source_names_it(marked, name):
    assert mention_at(marked.replace("@", "").encode(), marked.index("@")).text == name
