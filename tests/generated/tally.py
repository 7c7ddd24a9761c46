"""Counts outcomes, in all and for each ingredient."""

from collections import defaultdict
from dataclasses import dataclass

LEAST_SHARE_FIXED = 0.8


@dataclass
class Counts:
    """Callees, by the promise that each was built to keep or to break."""

    harmless: int = 0
    fixed: int = 0
    harmful: int = 0
    wrongly_fixed: int = 0

    def add(self, harmful, fixed):
        if harmful:
            self.harmful += 1
            self.wrongly_fixed += fixed
        else:
            self.harmless += 1
            self.fixed += fixed


class Tally:
    def __init__(self, outcomes):
        self.safe = sum(len(outcome.safe) for outcome in outcomes)
        self.wrong = sum(len(outcome.wrong) for outcome in outcomes)
        self.errors = sum(len(outcome.errors) for outcome in outcomes)
        self.total = Counts()
        self.by_promise = defaultdict(Counts)
        self.by_ingredient = defaultdict(Counts)
        for outcome in outcomes:
            for callee in outcome.project.callees:
                self._add(callee, outcome.fixes(callee))

    def _add(self, callee, fixed):
        """A harmful callee counts only for the ingredients that make or hide its harm."""
        cause = {name for cause in callee.truth.causes(callee.promise) for name in cause}
        rows = [self.by_ingredient[name] for name in cause or callee.truth.ingredients]
        for counts in (self.total, self.by_promise[callee.promise.value], *rows):
            counts.add(bool(cause), fixed)

    @property
    def share_fixed(self):
        return self.total.fixed / self.total.harmless if self.total.harmless else 1

    def __str__(self):
        rows = [
            *sorted(self.by_ingredient.items()),
            *sorted(self.by_promise.items()),
            ("all", self.total),
        ]
        table = [f"{'':42}{'harmless':>9}{'fixed':>7}{'harmful':>9}{'wrongly fixed':>15}"]
        table += [
            f"{name:42}{each.harmless:9}{each.fixed:7}{each.harmful:9}{each.wrongly_fixed:15}"
            for name, each in rows
        ]
        return "\n".join(table) + (
            f"\n\n{self.safe} fixes called safe, {self.wrong} wrong. "
            f"{self.share_fixed:.0%} of the harmless callees get one. {self.errors} errors."
        )
