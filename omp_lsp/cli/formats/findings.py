"""Findings as text, each on its source line with the chain of calls that leads to it."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from omp_lsp.cli import wording
from omp_lsp.cli.formats.excerpt import excerpt
from omp_lsp.cli.places import Places
from omp_lsp.cli.terminal import Style
from omp_lsp.model import Finding, Related, Severity, Span
from omp_lsp.rules.folding import causes_of

_WIDEST_PROSE = 110
_LONGEST_CHAIN = 12
_MOST_FILES = 5


def blocks(findings: Sequence[Finding], places: Places, style: Style, full: bool) -> list[str]:
    """A call with two codes is shown once, and so is one fault of many whole files.

    A finding that only follows from another is a note under that one.
    """
    causes = causes_of(findings)
    groups: dict[Span | str, list[Finding]] = {}
    consequences: dict[Span, list[Finding]] = defaultdict(list)
    for finding in sorted(findings, key=lambda each: list(Severity).index(each.severity)):
        whole = finding.span == Span.point(finding.span.path) and not finding.related
        key = f"{finding.code} {wording.message(finding)}" if whole else finding.span
        if finding in causes:
            consequences[causes[finding].span].append(finding)
        else:
            groups.setdefault(key, []).append(finding)
    return [
        "\n".join(
            _block(group, places, style, full) + _notes(key, consequences[key], places, style)
            if isinstance(key, Span)
            else _files_block(group, places, style, full)
        )
        for key, group in groups.items()
    ]


def paragraph(label: str, look: str, text: str, style: Style, emphasis: str = "") -> list[str]:
    """`label: text`, folded on a terminal. Further lines of the text are quoted under it."""
    first, *rest = [style.plain(line.expandtabs(4)) for line in re.split(r"\r?\n", text.rstrip())]
    folded = [f"{label}: {first}"]
    if style.columns:
        folded = textwrap.wrap(
            folded[0],
            max(min(style.columns, _WIDEST_PROSE), 40),
            subsequent_indent="  ",
            break_long_words=False,
            break_on_hyphens=False,
        )
    return [
        style.paint(label, look) + style.paint(folded[0].removeprefix(label), emphasis),
        *(style.paint(line, emphasis) for line in folded[1:]),
        *(f"  {style.paint('|', 'blue')} {line}".rstrip() for line in rest),
    ]


def _heading(finding: Finding, style: Style) -> list[str]:
    label = f"{finding.severity}[{style.plain(finding.code)}]"
    return paragraph(label, finding.severity, wording.message(finding), style, "bold")


def _notes(cause: Span, consequences: list[Finding], places: Places, style: Style) -> list[str]:
    margin = f"{' ' * len(str(cause.line))} {style.paint('=', 'blue')} "
    narrower = replace(style, columns=style.columns and style.columns - len(str(cause.line)) - 3)
    lines = []
    for finding in sorted(consequences, key=lambda each: each.span != cause):
        where = "" if finding.span == cause else f"{places.label(finding.span)}: "
        text = where + wording.message(finding)
        first, *rest = paragraph(f"note[{finding.code}]", "info", text, narrower)
        lines += [margin + first, *(" " * (len(str(cause.line)) + 3) + line for line in rest)]
    return lines


def _files_block(group: Sequence[Finding], places: Places, style: Style, full: bool) -> list[str]:
    """A finding about whole files. An excerpt would put the blame on each file's first line."""
    names = [places.name(each.span.path) for each in group if each.span.path != places.root]
    if len(names) > _MOST_FILES and not full:
        kept = _MOST_FILES - 1
        names[kept:] = [f"{len(names) - kept} more files, which --verbose shows"]
    arrow = style.paint("-->", "blue")
    return [*_heading(group[0], style), *(f" {arrow} {style.plain(name)}" for name in names)]


def _block(group: Sequence[Finding], places: Places, style: Style, full: bool) -> list[str]:
    lines = [line for finding in group for line in _heading(finding, style)]
    span = group[0].span
    pad = " " * len(str(span.line))
    bar = style.paint(f"{pad} |", "blue")
    if span.path != places.root:
        lines.append(f"{pad}{style.paint('-->', 'blue')} {style.plain(places.label(span))}")
    if shown := excerpt(span, places, style, len(pad) + 3):
        worst = min((finding.severity for finding in group), key=list(Severity).index)
        source, carets = shown
        lines += [bar, f"{style.paint(f'{span.line} |', 'blue')} {source}"]
        lines.append(f"{bar} {style.paint(carets, worst)}")
    rows = _chain_rows(_steps(group), places, full)
    return lines + wording.table(rows, style, f"{pad} {style.paint('=', 'blue')} ")


def _steps(group: Sequence[Finding]) -> list[Related]:
    """Each distinct chain once, however the two codes word its steps."""
    chains: dict[tuple[Span, ...], tuple[Related, ...]] = {}
    for finding in group:
        chains.setdefault(tuple(step.span for step in finding.related), finding.related)
    return list(dict.fromkeys(step for chain in chains.values() for step in chain))


def _chain_rows(steps: list[Related], places: Places, full: bool) -> list[list[wording.Cell]]:
    rows = [[(places.label(step.span), "cyan"), (step.message, "")] for step in steps]
    if len(rows) > _LONGEST_CHAIN and not full:
        kept = _LONGEST_CHAIN // 2 - 1
        more = f"{len(rows) - 2 * kept} more steps, which --verbose shows"
        rows[kept:-kept] = [[("...", "dim"), (more, "dim")]]
    return rows
