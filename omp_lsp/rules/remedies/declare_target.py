"""The remedy for a definition that its file compiles for the host alone."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from omp_lsp.facts.faults import Home
from omp_lsp.facts.sources import SourceFile, Sources
from omp_lsp.ir import names
from omp_lsp.model.wording import listed
from omp_lsp.rules.remedies.remedy import Draft, Remedy
from omp_lsp.source.editing.lines import enclosure, lines_after, lines_before
from omp_lsp.source.editing.rewrite import Change, as_edits
from omp_lsp.source.lexing.lexer import Range, indentation, pragmas, skip_blanks
from omp_lsp.source.lexing.masking import mask
from omp_lsp.source.parsing.declarations import Declaration
from omp_lsp.source.parsing.variables import variable_definitions
from omp_lsp.source.text import Text

_PRAGMAS = b"#pragma omp declare target", b"#pragma omp end declare target"
_MOST_NAMED = 3


@dataclass(frozen=True)
class DeclareTarget(Remedy):
    encloses = True
    symbol: str
    home: Home

    @property
    def defines_in(self) -> Path:
        return self.home.path

    @property
    def action(self) -> str:
        name = names.demangle(self.symbol)
        what = f"`{names.untemplated(name)}`"
        if name.startswith("vtable for "):
            what = f"the virtual functions of `{name.removeprefix('vtable for ')}`"
        return f"Put {what} under `declare target` in `{self.home.path.name}`"

    @property
    def identity(self) -> object:
        return self.kind, self.symbol, self.home.path

    def doubt(self, sources: Sources) -> str:
        """The device gets a copy of each variable, which no `map` clause keeps up to date."""
        state = (f"`{names.untemplated(names.demangle(each))}`" for each in self.home.state)
        named = listed(state, _MOST_NAMED)
        return f"`target update` keeps the device's copy of {named} current" * bool(named)

    def drafts(self, sources: Sources) -> Iterator[Draft]:
        path = self.home.path
        unit = next((each for each in sources.units if each.path == path), None)
        unit = unit or SourceFile(path, self.home.language, (path,))
        if not self.home.functions:
            name = names.unqualified(names.demangle(self.symbol))
            for file in unit.files:
                text = sources.text(file)
                for definition in variable_definitions(text, name):
                    yield as_edits(text, file, _surrounded(text, [definition]))
            return
        choices = [_definitions(sources, unit, symbol) for symbol in self.home.functions]
        for chosen in [[d] for d in choices[0]] if len(choices) == 1 else [_firsts(choices)]:
            for file in {each.path: None for each in chosen}:
                text = sources.text(file)
                ranges = {text.offsets(each.span) for each in chosen if each.path == file}
                yield as_edits(text, file, _surrounded(text, sorted(ranges)))


def _definitions(sources: Sources, unit: SourceFile, symbol: str) -> list[Declaration]:
    found = sources.declarations(names.demangle(symbol), unit)
    return [each for each in found if each.is_definition and not each.from_macro]


def _firsts(choices: Sequence[Sequence[Declaration]]) -> list[Declaration]:
    return [each[0] for each in choices if each]


def _surrounded(text: Text, definitions: Sequence[Range]) -> list[Change]:
    """Neighbours share a block. A file with no OpenMP so far may also be built without it."""
    data, blocks = text.data, list[Range]()
    for definition in definitions:
        bounds = enclosure(data, *definition)
        if bounds is None:
            return []
        if blocks and skip_blanks(mask(data).live, blocks[-1][1]) >= bounds[0]:
            bounds = blocks.pop()[0], bounds[1]
        blocks.append(bounds)
    is_plain = b"_OPENMP" in data or not any(re.match(rb"\s*omp\s", p.words) for p in pragmas(data))
    before, after = ([b"#ifdef _OPENMP", p, b"#endif"] if is_plain else [p] for p in _PRAGMAS)
    return [
        change
        for start, end in blocks
        for change in (
            lines_before(data, start, before),
            lines_after(data, end, after, indentation(data, start)),
        )
    ]
