"""Asks the engine for the fixes of some findings, and orders them for a menu."""

from dataclasses import dataclass, replace

from omp_lsp.engine import Analysis, Engine
from omp_lsp.model import Control, Edit, Finding, Fix, Safety


@dataclass(frozen=True, slots=True)
class FixRequest:
    findings: tuple[Finding, ...]
    fix_all: bool
    fix_all_if_safe: bool
    """Fix-all compiles the whole program, so unasked it runs only when it is sure to do good."""


@dataclass(frozen=True, slots=True)
class MenuItem:
    fix: Fix
    findings: tuple[Finding, ...]
    """Those that it answers. Empty for fix-all."""
    preferred: bool = False


def menu_items(
    engine: Engine, analysis: Analysis, wish: FixRequest, control: Control
) -> tuple[MenuItem, ...]:
    fixes: dict[tuple[Edit, ...], MenuItem] = {}
    suppressions: dict[tuple[Edit, ...], MenuItem] = {}
    for finding in wish.findings:
        for fix in engine.fixes(analysis, finding, control):
            _add(fixes, MenuItem(fix, (finding,)))
        if suppression := engine.suppression(analysis, finding):
            _add(suppressions, MenuItem(suppression, (finding,)))
    # Editors apply the preferred fix without a menu only if there is just one.
    proven = (o for o in fixes.values() if o.fix.safety is Safety.SAFE and o.fix.automatic)
    best = next(proven, None)
    offers = [replace(o, preferred=o is best) for o in (*fixes.values(), *suppressions.values())]
    if wish.fix_all or (wish.fix_all_if_safe and best):
        plan = engine.fix_all(analysis, False, control)
        if plan.edits:
            title = "Apply all safe omp-lsp fixes"
            offers.append(MenuItem(Fix(title, Safety.SAFE, plan.edits), ()))
    return tuple(offers)


def _add(offers: dict[tuple[Edit, ...], MenuItem], offer: MenuItem) -> None:
    """One edit can answer two findings, and is listed once for both."""
    key = tuple(sorted(offer.fix.edits))
    if known := offers.get(key):
        findings = tuple(dict.fromkeys((*known.findings, *offer.findings)))
        offer = replace(known, findings=findings)
    offers[key] = offer
