"""The one line that sums up a kernel, for lenses, hints, symbols and the tree."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from omp_lsp.model import Certainty, Kernel, Mode, Resources, Sharing, StateMachine
from omp_lsp.server.files.documents import Document
from omp_lsp.server.scheduling.builder import Builder
from omp_lsp.server.scheduling.reports import TargetDirective

_SEPARATOR = " · "
# From the cheapest to the dearest.
_VERDICTS: dict[tuple[Mode, StateMachine | None], str] = {
    (Mode.SPMD, None): "SPMD",
    (Mode.SPMDIZED, None): "SPMD (converted)",
    (Mode.GENERIC, StateMachine.NONE): "generic, no state machine",
    (Mode.GENERIC, StateMachine.CUSTOM): "generic, custom state machine",
    (Mode.GENERIC, StateMachine.FALLBACK): "generic, state machine with fallback",
    (Mode.GENERIC, StateMachine.RUNTIME): "generic, the runtime's state machine",
}
_COST = {words: rank for rank, words in enumerate(_VERDICTS.values())}


@dataclass(frozen=True, slots=True)
class Figures:
    """What the last build says of one directive's kernels."""

    resources: Mapping[Kernel, Resources] = field(default_factory=dict)
    older: bool = False


def figures_for(directive: TargetDirective, document: Document | None, builder: Builder) -> Figures:
    def line(kernel: Kernel, text: bytes) -> int | None:
        if document is None:
            return kernel.span.line if text == directive.text else None
        moved = document.moved(kernel.span, text)
        return moved.line if moved else None

    here = line(directive.kernels[0], directive.text)
    if builder.last is None or here is None:
        return Figures()
    measures = {
        _identity(measure.kernel): measure
        for function in {kernel.function for kernel in directive.kernels}
        for measure in builder.last.by_function.get((directive.span.path, function), ())
        if line(measure.kernel, measure.text) == here
    }
    found = {k: measures[_identity(k)] for k in directive.kernels if _identity(k) in measures}
    older = any(measure.older for measure in found.values()) or not builder.current
    return Figures({kernel: measure.resources for kernel, measure in found.items()}, older)


def _identity(kernel: Kernel) -> tuple[str, ...]:
    return kernel.program, kernel.arch, kernel.function, kernel.signature


def verdict(kernel: Kernel) -> str:
    """Its mode and its shape. A serial kernel leads with that, as no mode makes up for it."""
    words, shape = [_mode(kernel)], kernel.shape
    if shape and shape.sharing not in (Sharing.NO_LOOP, Sharing.UNKNOWN):
        words.insert(0 if shape.is_serial else 1, shape.label)
    return ", ".join(words)


def _mode(kernel: Kernel) -> str:
    return _VERDICTS.get((kernel.mode, kernel.state_machine), kernel.mode.value)


def dearest_first(kernels: Iterable[Kernel]) -> list[Kernel]:
    return sorted(kernels, key=lambda kernel: -_COST.get(_mode(kernel), len(_COST)))


def label(kernels: Sequence[Kernel], figures: Figures, outdated: bool) -> str:
    """Kernels that read the same share one part. The other parts say whom they are for."""
    parts: dict[tuple[str, str], list[Kernel]] = defaultdict(list)
    for kernel in dearest_first(kernels):
        parts[verdict(kernel), kernel.arch if kernel in figures.resources else ""].append(kernel)
    return "  |  ".join(
        (f"{_whose(group, kernels)}: " if len(parts) > 1 else "") + _part(group, figures, outdated)
        for group in parts.values()
    )


def _part(kernels: Sequence[Kernel], figures: Figures, outdated: bool) -> str:
    doubts = {kernel.certainty for kernel in kernels} - {Certainty.COMPILED}
    notes = ["outdated"] if outdated else sorted(doubt.value for doubt in doubts)
    words = [verdict(kernels[0]) + "".join(f" ({note})" for note in notes)]
    used = [figures.resources[kernel] for kernel in kernels if kernel in figures.resources]
    if summary := usage(used, kernels[0].arch):
        bound = "up to " if len(set(used)) > 1 else ""
        # The mark leads, since a narrow window cuts off the end.
        words.append(("older build: " if figures.older else "") + bound + summary)
    return _SEPARATOR.join(words)


def usage(used: Sequence[Resources], arch: str) -> str:
    """The worst of each figure."""
    forms = {
        "registers": "{} registers",
        "shared_bytes": "{} B shared",
        "stack_bytes": "{} B stack",
        "spills": "{} spills" if arch.startswith("gfx") else "{} B spills",
        "threads": "{} threads",
    }
    figures = []
    for name, form in forms.items():
        if known := [value for one in used if (value := getattr(one, name)) is not None]:
            figures.append(form.format(max(known)))
    if rated := [one for one in used if one.occupancy is not None]:
        figures.append(f"occupancy {min(rated, key=lambda e: e.occupancy or 0).spoken_occupancy}")
    return _SEPARATOR.join(figures)


def _whose(some: Sequence[Kernel], kernels: Sequence[Kernel]) -> str:
    names = []
    for attribute in ("program", "function", "arch"):
        values = sorted({getattr(kernel, attribute) for kernel in some})
        if len(values) < len({getattr(kernel, attribute) for kernel in kernels}):
            more = f" and {len(values) - 2} more" if len(values) > 2 else ""
            names.append(", ".join(values[:2]) + more)
    return " ".join(names) or f"{len(some)} of {len(kernels)}"
