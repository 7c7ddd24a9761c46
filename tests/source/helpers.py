"""Short ways to read a piece of source, to edit it, and to ask compilers about it."""

import re
import subprocess
from pathlib import Path

from omp_lsp.model import Language
from omp_lsp.source.annotations.assumptions import written_assumptions
from omp_lsp.source.annotations.macros import macros_in
from omp_lsp.source.editing.rewrite import apply_edits
from omp_lsp.source.parsing.declarations import declarations
from omp_lsp.source.text import Text
from tests.support.tools import need


class Source:
    def __init__(self, content, name="a.cpp", language=None):
        self.data = content.encode() if isinstance(content, str) else content
        self.text = Text(self.data)
        self.path = Path("/project", name)
        self.language = language or (Language.C if name.endswith((".c", ".h")) else Language.CXX)

    @property
    def declarations(self):
        return declarations(self.text, self.path, self.language)

    @property
    def written(self):
        return written_assumptions(self.text, self.path, self.language, macros_in(self.data))

    def __getitem__(self, name):
        return next(each for each in self.declarations if each.name == name)

    def __str__(self):
        return self.data.decode("utf-8", "surrogateescape")

    def at(self, span):
        return self.data[slice(*self.text.offsets(span))].decode("utf-8", "surrogateescape")

    def edited(self, edits):
        assert edits, f"no edit was offered for\n{self}"
        return Source(apply_edits(self.data, edits), self.path.name, self.language)

    def covered(self):
        """(assumption, function) for each function that each assumption covers."""
        return {(each.name, d.name) for each in self.written for d in each.declarations}


def compile_(compiler, source, *flags):
    done = subprocess.run(
        [need(compiler), "-x", source.language.value, *flags, "-o", "-", "-"],
        input=source.data,
        capture_output=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr.decode(errors="replace")[:3000]
    return done.stdout.decode(errors="replace")


def ir_of(compiler, source, *flags):
    return compile_(compiler, source, "-fopenmp", "-S", "-emit-llvm", *flags)


def assumed(ir):
    """{symbol: its assumptions} for every function of a module."""
    groups = dict(re.findall(r'attributes (#\d+) = .*"llvm.assume"="([^"]*)"', ir))
    functions = re.findall(r'^(?:declare|define) .*?@"?([^\s"]+?)"?\(.*?(#\d+)', ir, re.MULTILINE)
    return {name: set(filter(None, groups.get(group, "").split(","))) for name, group in functions}


def demangled(symbols):
    symbols = list(symbols)
    done = subprocess.run(
        [need("c++filt")], input="\n".join(symbols), capture_output=True, text=True, check=True
    )
    return dict(zip(symbols, done.stdout.splitlines(), strict=True))
