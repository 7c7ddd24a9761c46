"""Directives split into clauses, and edits that touch nothing else."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from omp_lsp.source.directives.clauses import directive_on_line, omp_directives
from omp_lsp.source.directives.edits import (
    add_clause,
    remove_clause,
    remove_item,
    rename_directive,
    replace_part,
)
from omp_lsp.source.editing.rewrite import splice
from omp_lsp.source.text import Text


def only(data):
    (directive,) = omp_directives(data)
    return directive


def shape(directive):
    return [
        (clause.name, [m.text for m in clause.modifiers], [i.text for i in clause.items])
        for clause in directive.clauses
    ]


@pytest.mark.parametrize(
    ("line", "name", "clauses"),
    [
        ("target teams loop nowait", "target teams loop", [("nowait", [], [])]),
        ("target update from(a[0 : n])", "target update", [("from", [], ["a[0 : n]"])]),
        ("atomic update", "atomic", [("update", [], [])]),
        ("for ordered", "for", [("ordered", [], [])]),
        ("critical (lock) hint(1)", "critical", [("hint", [], ["1"])]),
        (
            "target map(always, to : a[:f(1, 2)], ::b)",
            "target",
            [("map", ["always", "to"], ["a[:f(1, 2)]", "::b"])],
        ),
        (
            "target if (a ? b : c), if(target: d)",
            "target",
            [("if", [], ["a ? b : c"]), ("if", ["target"], ["d"])],
        ),
        (
            "simd linear(i : 2) linear(j)",
            "simd",
            [("linear", ["2"], ["i"]), ("linear", [], ["j"])],
        ),
    ],
)
def test_a_directive_is_split(line, name, clauses):
    for data in (f"#pragma omp {line} // why\n", f'x; _Pragma("omp {line}") y;'):
        directive = only(data.encode())
        assert (directive.name, shape(directive)) == (name, clauses)
        assert directive.shows_all_clauses


def test_a_macro_may_hide_clauses():
    assert not only(b"#pragma omp target MAPS(a)").shows_all_clauses
    assert not only(b'#define GO _Pragma("omp target")').shows_all_clauses


@pytest.mark.parametrize("line", [b"once", b"omp", b"ompx target", b"omp target map(a", b"omp 1"])
def test_what_is_no_whole_directive_is_passed_over(line):
    assert omp_directives(b"#pragma " + line) == ()


def test_a_directive_is_found_from_each_of_its_lines():
    text = Text(b"int a;\n#pragma omp target \\\n  map(a)\na++;\n")
    assert [bool(directive_on_line(text, n)) for n in (1, 2, 3, 4)] == [False, True, True, False]


def test_a_long_line_is_continued_with_the_file_s_line_end():
    data = b"  #pragma omp target map(" + b"a" * 70 + b") // why\r\n"
    edited = splice(data, add_clause(data, only(data), "private(j)"))
    assert edited.endswith(b"a) \\\r\n      private(j) // why\r\n")


def test_a_removed_clause_takes_its_line_along():
    data = b"#pragma omp target \\\n  map(a) \\\n  map(b) // why\n"
    first, second = (splice(data, remove_clause(data, only(data), c)) for c in only(data).clauses)
    assert first == b"#pragma omp target \\\n  map(b) // why\n"
    assert second == b"#pragma omp target \\\n  map(a) // why\n"


CLAUSES = st.lists(
    st.sampled_from(["nowait", "map(to~:~a[0:n],~b)", "private(~j~)", "reduction(+:s,~t,~u)"]),
    min_size=1,
    max_size=4,
)
GAPS = [" ", "  ", " \\\n   ", " \\\r\n", " /* note */ ", "/* a,\n(b: */"]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(CLAUSES, st.randoms(use_true_random=False))
def test_an_edit_changes_its_own_part_and_keeps_every_comment(clauses, random):
    line = "#pragma omp~target~teams~" + random.choice(["~", ",~"]).join(clauses)
    pieces = (piece + random.choice(GAPS) for piece in line.split("~"))
    data = ("".join(pieces) + "// last\nnext();\n").encode()
    directive = only(data)
    old, index = shape(directive), random.randrange(len(clauses))
    clause = directive.clauses[index]

    def after(changes):
        edited = splice(data, changes)
        assert edited.count(b"/*") == data.count(b"/*")
        assert edited.endswith(b"// last\nnext();\n")
        return only(edited).name, shape(only(edited))

    def instead(*new):
        return "target teams", [*old[:index], *new, *old[index + 1 :]]

    assert after(rename_directive(data, directive, "target simd")) == ("target simd", old)
    assert after(add_clause(data, directive, "map(z)"))[1] == [*old, ("map", [], ["z"])]
    assert after(remove_clause(data, directive, clause)) == instead()
    assert after(replace_part(data, clause, "map(z)")) == instead(("map", [], ["z"]))
    for item in clause.items:
        rest = [each.text for each in clause.items if each != item]
        wanted = instead((*old[index][:2], rest)) if rest else instead()
        assert after(remove_item(data, directive, clause, item)) == wanted
