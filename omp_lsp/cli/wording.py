"""Words and tables that several outputs share."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from omp_lsp.cli.terminal import Style, width
from omp_lsp.model import Aspect, Finding, Kernel, Mode, Report, Severity, Span, StateMachine

Cell = tuple[str, str]
"""Text, and its look."""

_WIDEST_COLUMN = 60
_MOST_REASONS = 2
MODES = {Mode.SPMD: "SPMD", Mode.SPMDIZED: "SPMD (converted)", Mode.GENERIC: "generic"}
MACHINES = {
    StateMachine.NONE: "no state machine",
    StateMachine.CUSTOM: "a custom state machine",
    StateMachine.FALLBACK: "a fallback in its state machine",
    StateMachine.RUNTIME: "the runtime's own state machine",
}


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def message(finding: Finding) -> str:
    """The message, with what limits it, for formats that have no field for that."""
    limits = [f"only on {', '.join(finding.archs)}"] if finding.archs else []
    limits += ["predicted"] if finding.predicted else []
    return f"{finding.message} ({'; '.join(limits)})" if limits else finding.message


def one_line(finding: Finding) -> str:
    return " ".join(line.strip() for line in message(finding).split("\n"))


def kernel_totals(kernels: Sequence[Kernel]) -> str:
    """The instantiations, programs and architectures that agree at one place count as one."""
    verdicts = _verdicts(kernels)
    modes = Counter(mode for _, mode, _ in verdicts)
    machines = Counter(machine for _, _, machine in verdicts)
    names = {Mode.SPMD: "SPMD as written", Mode.SPMDIZED: "converted to SPMD"}
    parts = [f"{modes[mode]} {name}" for mode, name in names.items() if modes[mode]]
    parts.append(f"{modes[Mode.GENERIC]} generic")
    kinds = ", ".join(f"{machines[kind]} {kind}" for kind in StateMachine if machines[kind])
    totals = f"{count(len(verdicts), 'kernel')}: {', '.join(parts)}" if kernels else "No kernels"
    totals += f" (state machine: {kinds})" if kinds else ""
    serial = len({s.line for k in kernels if k.shape and k.shape.is_serial for s in k.sites})
    return (
        f"{totals}; {serial} {'is' if serial == 1 else 'are'} serial." if serial else f"{totals}."
    )


def coverage_totals(kernels: Sequence[Kernel]) -> str:
    """Empty if all were checked. It counts as the JSON does, since instantiations may differ."""
    checked = sum(kernel.is_checked for kernel in kernels)
    if checked == len(kernels):
        return ""
    is_merged = len(_verdicts(kernels)) != len(kernels)
    counting = ", counting each instantiation, program and architecture" if is_merged else ""
    return f"Checked in full: {checked} of {count(len(kernels), 'kernel')}{counting}."


def coverage_notes(kernels: Sequence[Kernel]) -> Iterator[str]:
    """The commonest reasons why kernels were not checked in full, for each aspect."""
    for aspect in Aspect:
        own = [[u.reason for u in k.unchecked or () if u.aspect is aspect] for k in kernels]
        if reasons := Counter(chain.from_iterable(own)).most_common():
            said = "; ".join(reason for reason, _ in reasons[:_MOST_REASONS])
            rest = "; `--verbose` has more" if len(reasons) > _MOST_REASONS else ""
            affected = count(sum(map(bool, own)), "kernel")
            yield f"The {aspect} of {affected} were not checked in full: {said}{rest}."


def _verdicts(kernels: Sequence[Kernel]) -> set[tuple[Span, Mode, StateMachine | None]]:
    return {(site.line, k.mode, k.state_machine) for k in kernels for site in k.sites}


def finding_totals(findings: Iterable[Finding], known: int | None, report: Report) -> str:
    found = Counter(finding.severity for finding in findings)
    parts = [
        count(found[severity], severity, "info" if severity is Severity.INFO else "")
        for severity in Severity
        if found[severity]
    ]
    totals = ", ".join(parts) or ("No findings" if known is None else "No new findings")
    totals += f"; {known} known from the baseline." if known else "."
    failure = "The analysis failed, so this report is incomplete." if report.failed else ""
    return " ".join(filter(None, (totals, failure, coverage_totals(report.kernels))))


def table(rows: Sequence[Sequence[Cell]], style: Style, indent: str = "") -> list[str]:
    """A very long cell pushes its own row out of line, and not the whole column."""
    shown = [[(style.plain(text), look) for text, look in row] for row in rows]
    widths = [
        max((w for text, _ in column if (w := width(text)) <= _WIDEST_COLUMN), default=0)
        for column in zip(*shown, strict=True)
    ]
    return [
        indent
        + "  ".join(
            style.paint(text, look) + " " * (cells - width(text))
            for (text, look), cells in zip(row, widths, strict=True)
        ).rstrip()
        for row in shown
    ]
