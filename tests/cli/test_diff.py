import os
import subprocess

import pytest

from omp_lsp.cli import diff
from omp_lsp.cli.places import Places
from omp_lsp.cli.terminal import Style
from omp_lsp.source.text import BOM
from tests.support.tools import need, write

CHANGES = {
    "plain.c": (b"a\nb\n", b"a\nx\nb\n"),
    "crlf.c": (b"a\r\nb\r\n", b"a\r\nx\r\nb\r\n"),
    "cr.c": (b"a\rb\r", b"a\rx\rb\r"),
    "mixed.c": (b"a\r\n\x0cb\n-- c\n", b"x\r\na\r\n\x0cb\n"),
    "bom.c": (BOM + b"a\n", BOM + b"x\na\n"),
    "latin.c": (b"// caf\xe9\nb\n", b"// caf\xe9\nx\nb\n"),
    "open-end.c": (b"a\nb", b"a\nx\nb"),
    "last-line.c": (b"a\nb", b"a\nb\nx"),
    "a folder/with spaces.c": (b"a\n", b"x\n"),
    'it\'s "quoted" \\ é\t.c': (b"a\n", b"x\n"),
    os.fsdecode(b"caf\xe9.c"): (b"a\n", b"x\n"),
}


@pytest.mark.parametrize("tool", [("git", "apply"), ("patch", "-p1", "--binary")])
def test_the_patch_applies_byte_for_byte(tmp_path, tool):
    write(tmp_path, {name: old for name, (old, _) in CHANGES.items()})
    texts = {tmp_path / name: new for name, (_, new) in CHANGES.items()}
    patch = diff.patch(texts, Places(tmp_path))
    subprocess.run([need(tool[0]), *tool[1:]], input=patch, cwd=tmp_path, check=True)
    assert {path: path.read_bytes() for path in texts} == texts


def test_a_patch_for_a_terminal_holds_no_escape_of_the_file():
    assert diff.to_read(b"+\tx \x1b[2J\xe9\r\n", Style()) == "+    x \\x1b[2J\\xe9\n"
