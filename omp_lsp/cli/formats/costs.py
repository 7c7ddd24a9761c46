"""What kernels cost: as a table, and as JSON."""

from collections.abc import Iterator, Sequence

from omp_lsp.cli import wording
from omp_lsp.cli.formats.rows import merged
from omp_lsp.cli.places import Places
from omp_lsp.cli.terminal import Style
from omp_lsp.model import Kernel, Resources

_FIELDS = ("registers", "shared_bytes", "stack_bytes", "spills", "threads", "occupancy")


def dearest_first(kernels: Sequence[Kernel]) -> tuple[Kernel, ...]:
    return tuple(sorted(kernels, key=lambda k: (k.resources or Resources()).burden, reverse=True))


def table(kernels: Sequence[Kernel], places: Places, style: Style) -> str:
    """Empty if no kernel was measured. The causes of stacks and spills follow the rows."""
    several = len({kernel.program for kernel in kernels}) > 1
    measured = merged([k for k in kernels if k.resources], lambda kernel: kernel.resources)
    if not measured:
        return ""
    titles = [*measured[0].heading(places, several), *Resources().spoken, "Function"]
    rows = [[(title, "bold") for title in titles]]
    causes: dict[str, None] = {}
    for row in measured:
        used = row.kernels[0].resources or Resources()
        looks = {"Spills": "yellow" if used.spills else ""}
        figures = [(text, looks.get(title, "")) for title, text in used.spoken.items()]
        rows.append([*row.heading(places, several).values(), *figures, (row.function, "")])
        for cause in spoken_causes(used, places):
            causes[style.plain(f"{places.line_label(row.span)}: {cause}")] = None
    return "\n".join([*wording.table(rows, style), *([""] if causes else []), *causes])


def spoken_causes(resources: Resources, places: Places) -> Iterator[str]:
    for cause in resources.causes:
        yield cause.description + (f" ({places.line_label(cause.span)})" if cause.span else "")


def as_object(resources: Resources, places: Places) -> dict[str, object]:
    names = (*_FIELDS, "limited_by", "scalar_registers")
    causes = [
        {
            "message": cause.description,
            "file": cause.span and places.name(cause.span.path),
            "line": cause.span and cause.span.line,
        }
        for cause in resources.causes
    ]
    return {name: getattr(resources, name) for name in names} | {"causes": causes}
