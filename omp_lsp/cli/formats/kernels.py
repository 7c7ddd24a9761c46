"""One kernel as text: its cells in the table, and its record."""

from collections.abc import Iterator

from omp_lsp.cli import wording
from omp_lsp.cli.formats import costs
from omp_lsp.cli.places import Places
from omp_lsp.cli.terminal import Style
from omp_lsp.model import Certainty, Kernel, Mode, Sharing, Span


def columns(kernel: Kernel) -> dict[str, wording.Cell]:
    """What the table says of a kernel, by the title of each column."""
    mode, machine = _mode(kernel), str(kernel.state_machine or "-")
    if kernel.certainty is not Certainty.COMPILED:
        if kernel.state_machine:
            machine += f" ({kernel.certainty})"
        else:
            mode = f"{mode.replace(' (converted)', '')} ({kernel.certainty})"
    return {
        "Mode": (mode, _look(kernel)),
        "State machine": (machine, _look(kernel) if kernel.state_machine else "dim"),
        **({"Loops": _shape_cell(kernel)} if kernel.shape else {}),
    }


def record(kernel: Kernel, places: Places, style: Style) -> str:
    name = kernel.signature or kernel.function
    title = f"Kernel at {places.line_label(kernel.span)} in `{name}`"
    verdict = _mode(kernel)
    if kernel.state_machine:
        verdict += f", with {wording.MACHINES[kernel.state_machine]}"
    if kernel.certainty is not Certainty.COMPILED:
        verdict += f" ({kernel.certainty})"
    rows = [
        [("mode", "dim"), (verdict, _look(kernel))],
        [("built for", "dim"), (f"{kernel.arch}, in the program {kernel.program}", "")],
        [("symbol", "dim"), (kernel.symbol, "")],
    ]
    rows += [
        [(kind, "dim"), (places.label(span) + (f": {detail}" if detail else ""), "")]
        for kind, span, detail in _details(kernel)
    ]
    if not kernel.regions and not kernel.specialization:
        rows.insert(3, [("parallel region", "dim"), ("none known", "")])
    rows[1:1] = _shape_and_cost(kernel, places)
    return "\n".join([style.paint(style.plain(title), "bold"), *wording.table(rows, style, "  ")])


def _details(kernel: Kernel) -> Iterator[tuple[str, Span, str]]:
    for site in kernel.launches:
        yield "launched at", site.span, f"in `{site.function}`"
    for loop in kernel.shape.loops if kernel.shape else ():
        yield "inner loop" if loop.depth else "loop", loop.span, loop.sharing.spoken
    for region in kernel.regions:
        yield (
            "parallel region",
            region.span,
            f"in `{region.function}`, {region.dispatch.spoken}",
        )
    for span in kernel.guarded_writes:
        yield "guarded write", span, ""
    for variable in kernel.variables:
        size = (
            "sized at run time" if variable.size is None else wording.count(variable.size, "byte")
        )
        yield (
            "variable",
            variable.span,
            f"`{variable.name}` ({size}) {variable.placement.spoken}",
        )
    for query in kernel.queries:
        result = "kept" if query.value is None else f"folded to {query.value}"
        if query.prevented_by:
            result += f"; the fold is prevented by {', '.join(query.prevented_by)}"
        yield "runtime query", query.span, f"`{query.name}` {result}"


def _shape_cell(kernel: Kernel) -> wording.Cell:
    if kernel.shape is None:
        return "-", "dim"
    looks = {Sharing.BOTH: "green"}
    return kernel.shape.label, "yellow" if kernel.shape.is_partial else looks.get(
        kernel.shape.sharing, ""
    )


def _shape_and_cost(kernel: Kernel, places: Places) -> Iterator[list[wording.Cell]]:
    if shape := kernel.shape:
        yield [("shape", "dim"), (shape.spoken, _shape_cell(kernel)[1])]
    if used := kernel.resources:
        yield from ([(title.lower(), "dim"), (text, "")] for title, text in used.spoken.items())
        yield from ([("memory", "dim"), (text, "")] for text in costs.spoken_causes(used, places))


def _mode(kernel: Kernel) -> str:
    mode = wording.MODES[kernel.mode]
    return f"{mode} ({kernel.specialization})" if kernel.specialization else mode


def _look(kernel: Kernel) -> str:
    """A serial kernel is no success, whatever its mode."""
    is_serial = kernel.shape and kernel.shape.is_serial
    return "yellow" if kernel.mode is Mode.GENERIC or is_serial else "green"
