"""Findings as text, each on its source line with the chain of calls that leads to it."""

import re
import textwrap
from collections.abc import Iterable, Sequence

from omp_lsp.cli import wording
from omp_lsp.cli.formats.excerpt import excerpt
from omp_lsp.cli.places import Places
from omp_lsp.cli.terminal import Style
from omp_lsp.model import Finding, Related, Severity, Span

_WIDEST_PROSE = 110
_LONGEST_CHAIN = 12


def blocks(findings: Iterable[Finding], places: Places, style: Style, full: bool) -> list[str]:
    """A block for each place, so that a call with two codes is shown once."""
    groups: dict[Span, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(finding.span, []).append(finding)
    return ["\n".join(_block(group, places, style, full)) for group in groups.values()]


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


def _block(group: Sequence[Finding], places: Places, style: Style, full: bool) -> list[str]:
    lines: list[str] = []
    for finding in group:
        label = f"{finding.severity}[{style.plain(finding.code)}]"
        lines += paragraph(label, finding.severity, wording.message(finding), style, "bold")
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
