"""The edits of the data rules: a map type, a further clause, or a further directive."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from omp_lsp.analysis.data.results import MapItem
from omp_lsp.facts.data_places import DataPlaces, WrittenItem
from omp_lsp.facts.sources import Sources
from omp_lsp.ir.summary import Frame
from omp_lsp.rules.remedies.remedy import Draft, Remedy
from omp_lsp.source.directives import edits
from omp_lsp.source.directives.statements import directives_in, statement_at
from omp_lsp.source.editing.lines import lines_after, lines_before
from omp_lsp.source.editing.rewrite import Change, as_edits
from omp_lsp.source.lexing.lexer import Range, indentation
from omp_lsp.source.text import encode

CHANGES_RESULT = "the program is meant to compute what it then does"
_MAP_TYPES = frozenset({"to", "from", "tofrom", "alloc", "release", "delete"})
_MAP_MODIFIER = re.compile(r"(always|close|present|mapper ?\(.*\))$")


@dataclass(frozen=True, slots=True)
class DirectiveChange(Remedy):
    """Edits that a rule has worked out from the text that it read."""

    title: str
    alternatives: tuple[Draft, ...]
    promise: str = CHANGES_RESULT

    @property
    def action(self) -> str:
        return self.title

    def drafts(self, sources: Sources) -> Iterator[Draft]:
        return iter(self.alternatives)

    def doubt(self, sources: Sources) -> str:
        return self.promise


@dataclass(frozen=True, slots=True)
class FewerCopies(DirectiveChange):
    rests_on_program: ClassVar[bool] = True


def draft(places: DataPlaces, path: Path, changes: Sequence[Change]) -> Draft:
    return as_edits(places.sources.text(path), path, changes)


def retyped(places: DataPlaces, item: MapItem, map_type: str) -> Draft:
    """Gives one item another map type. Empty if a macro stands in the way."""
    written = places.written(item)
    if written and written.clause.name == "map":
        data = places.sources.text(written.path).data
        return draft(places, written.path, _retyping(data, written, map_type))
    if item.is_implicit and item.name.isidentifier():
        return with_clause(places, item.directive, f"map({map_type} : {item.name})")
    return ()


def change_type(places: DataPlaces, item: MapItem, map_type: str) -> tuple[Remedy, ...]:
    found = retyped(places, item, map_type)
    return (DirectiveChange(f"Map `{places.spelled(item)}` as `{map_type}`", (found,)),) * bool(
        found
    )


def with_clause(places: DataPlaces, directive: Frame, clause: str) -> Draft:
    found = places.directive(directive)
    if not found or not found.directive.shows_all_clauses:
        return ()
    data = places.sources.text(found.path).data
    return draft(places, found.path, edits.add_clause(data, found.directive, clause))


def add_map(places: DataPlaces, directive: Frame | None, clause: str) -> tuple[Remedy, ...]:
    found = with_clause(places, directive, clause) if directive else ()
    return (DirectiveChange(f"Add `{clause}`", (found,)),) * bool(found)


def device_clauses(places: DataPlaces, item: MapItem) -> str | None:
    """What a further directive needs to act where an item's does. None if that is not plain."""
    found = places.directive(item.directive)
    if not found or not found.directive.shows_all_clauses or found.directive.named("if", "nowait"):
        return None
    devices = found.directive.named("device")
    return "".join(f" device({each.items[0].text})" for each in devices if each.items)


def host_statement(places: DataPlaces, frame: Frame) -> tuple[Path, Range] | None:
    path, line = places.sources.locate(frame.file, frame.line)
    text = places.sources.text(path)
    found = statement_at(text.data, text.offset(line, frame.column))
    return (path, found) if found and places.sources.is_own(frame) else None


def update_beside(places: DataPlaces, frame: Frame, words: str, is_before: bool) -> Draft:
    """Puts a directive before or after the statement at a place, unless that offloads itself."""
    found = host_statement(places, frame)
    if not found:
        return ()
    path, (start, end) = found
    data, line = places.sources.text(path).data, [b"#pragma omp " + encode(words)]
    if any(each.has("target") for each in directives_in(data, (start, end))):
        return ()
    before = lines_before(data, start, line)
    return draft(
        places,
        path,
        [before if is_before else lines_after(data, end, line, indentation(data, start))],
    )


def _retyping(data: bytes, written: WrittenItem, map_type: str) -> list[Change]:
    clause, item = written.clause, written.item
    words = [word for each in clause.modifiers for word in re.split(r" (?!\()", each.text)]
    kept = [word for word in words if word not in _MAP_TYPES]
    if not all(map(_MAP_MODIFIER.match, kept)):
        return []
    head = ", ".join([*kept, map_type])
    if len(clause.items) > 1:
        removal = edits.remove_item(data, written.directive, clause, item)
        return [*removal, (clause.end, clause.end, encode(f" map({head} : {item.text})"))]
    if not clause.modifiers:
        return [(item.start, item.start, encode(f"{head} : "))]
    last = clause.modifiers[-1]
    return edits.replace_part(data, last, map_type) if last.text in _MAP_TYPES else []
