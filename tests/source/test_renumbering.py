import sys

from omp_lsp.source.lexing.renumbering import NumberedLines, stretches_of
from omp_lsp.source.text import Text


def test_a_texts_stretches_are_remembered_and_go_with_it():
    data = b'int a;\n#line 40 "made.y"\nint b;\n'
    holders = sys.getrefcount(data)
    text = Text(data)
    assert stretches_of(text)[-1] == NumberedLines("made.y", 40, 3, 2)
    assert stretches_of(text) is stretches_of(text)
    del text
    assert sys.getrefcount(data) == holders


def test_a_directive_in_a_comment_renumbers_nothing():
    assert stretches_of(Text(b'/*\n#line 40 "made.y"\n*/\nint b;\n')) == ()
