"""Changes to one directive that keep its other clauses, its comments and its continuation lines.

Changes to different parts of a directive do not overlap, so several can be spliced at once.
"""

from omp_lsp.model.patterns import lazy
from omp_lsp.source.directives.clauses import Clause, OmpDirective, Phrase
from omp_lsp.source.editing.rewrite import Change
from omp_lsp.source.lexing.lexer import (
    SPLICE,
    indentation,
    lex,
    line_end,
    line_start,
    newline_near,
    skip_blanks,
    skip_blanks_back,
)
from omp_lsp.source.text import encode

_LONGEST_LINE = 100
_SPLICE = lazy(SPLICE)


def rename_directive(data: bytes, directive: OmpDirective, name: str) -> list[Change]:
    """Gives the directive another name, such as `target teams distribute parallel for`."""
    start, end = directive.words[0].start, directive.words[-1].end
    return [(start, end, encode(name) + _comments_in(data, start, end))]


def add_clause(data: bytes, directive: OmpDirective, clause: str, growth: int = 0) -> list[Change]:
    """Appends clauses, on a continuation line where the last line would grow too long.

    `growth` is what another change adds to that line.
    """
    end = _last_token_end(directive)
    start = line_start(data, end)
    if directive.is_operator or end - start + growth + 1 + len(clause) <= _LONGEST_LINE:
        return [(end, end, b" " + encode(clause))]
    indent = indentation(data, end) + (b"" if start > directive.start else b"    ")
    return [(end, end, b" \\" + newline_near(data, end) + indent + encode(clause))]


def replace_part(data: bytes, part: Clause | Phrase, text: str) -> list[Change]:
    """Replaces a clause, or one of its modifiers or items. Comments inside it move behind it."""
    return [(part.start, part.end, encode(text) + _comments_in(data, part.start, part.end))]


def remove_clause(data: bytes, directive: OmpDirective, clause: Clause) -> list[Change]:
    """Removes a clause with its comma, and with its line if nothing else stands there."""
    index = directive.clauses.index(clause)
    before = directive.clauses[index - 1].end if index else directive.words[-1].end
    after = directive.clauses[index + 1].start if index + 1 < len(directive.clauses) else None
    return _remove(data, directive, clause, before, after)


def remove_directive(data: bytes, directive: OmpDirective) -> list[Change]:
    """Removes a directive, with its lines unless they hold a comment."""
    start, end = line_start(data, directive.start), line_end(data, directive.end)
    if _comments_in(data, start, end) or directive.is_operator:
        return [
            (directive.start, directive.end, _comments_in(data, directive.start, directive.end))
        ]
    return [(start, min(end + len(newline_near(data, end)), len(data)), b"")]


def remove_item(data: bytes, directive: OmpDirective, clause: Clause, item: Phrase) -> list[Change]:
    """Removes one item of a clause's list, or the clause if that is its only item."""
    if len(clause.items) == 1:
        return remove_clause(data, directive, clause)
    index = clause.items.index(item)
    if index + 1 < len(clause.items):
        start, end = item.start, clause.items[index + 1].start
    else:
        start, end = clause.items[index - 1].end, item.end
    return [(start, end, _comments_in(data, start, end))]


def _remove(
    data: bytes, directive: OmpDirective, clause: Clause, before: int, after: int | None
) -> list[Change]:
    """`before` is where the token ahead of the clause ends, and `after` where the next starts."""
    code = data if directive.is_operator else lex(data).code
    opens_line = _SPLICE.search(data, before, clause.start)
    if after is not None and opens_line and b"," not in code[before : clause.start]:
        # The next clause moves up, and takes over this one's indentation.
        start, end = clause.start, after
        kept = _comments_in(data, start, end).lstrip()
        return [(start, end, kept + b" " if kept else b"")]
    start, end = before, clause.end
    if after is not None and clause is directive.clauses[0]:
        comma = skip_blanks(code, end, after)
        end = comma + 1 if code[comma : comma + 1] == b"," else end
    if directive.argument and clause is directive.clauses[0]:
        start = skip_blanks_back(code, clause.start, before)
    joins_words = end == after
    return [(start, end, _comments_in(data, start, end) + (b" " if joins_words else b""))]


def _last_token_end(directive: OmpDirective) -> int:
    if directive.clauses:
        return directive.clauses[-1].end
    return directive.words[-1].end if directive.is_operator else directive.end


def _comments_in(data: bytes, start: int, end: int) -> bytes:
    inside = (data[first:last] for first, last in lex(data).comments if start <= first < end)
    return b"".join(b" " + comment for comment in inside)
