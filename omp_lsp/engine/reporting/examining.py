"""Computes the facts that an agenda names, for each program."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from omp_lsp.engine.compiling.component import Component
from omp_lsp.engine.compiling.images import Image
from omp_lsp.engine.linking.links import Outcome
from omp_lsp.engine.linking.schedule import NeededLink
from omp_lsp.engine.reporting.selection import Agenda
from omp_lsp.engine.run import Run
from omp_lsp.engine.supply.components import ComponentStore
from omp_lsp.engine.supply.faults import find_faults
from omp_lsp.engine.supply.programs import ProgramStore
from omp_lsp.facts.fact import Level, each
from omp_lsp.facts.faults import FAULTS, LACKING, Faults
from omp_lsp.model import Certainty, UserError

Outcomes = Mapping[NeededLink, Outcome | UserError | None]
"""None for a link that has yet to run."""
LateFacts = Mapping[Image, dict[Hashable, object] | UserError]


def late_facts(run: Run, agenda: Agenda, images: Sequence[Image]) -> LateFacts:
    def compute(image: Image) -> dict[Hashable, object]:
        program = ProgramStore(image, ())
        return {fact: program.get(run, fact) for fact in agenda.late_facts}

    return dict(zip(images, run.each("", images, compute), strict=True))


class Examination:
    """Programs that have a component in the same state share its facts."""

    def __init__(self, run: Run, agenda: Agenda, outcomes: Outcomes) -> None:
        self._run, self._agenda, self._outcomes = run, agenda, outcomes
        self.provisional = None in outcomes.values()
        self._links: dict[Image, dict[Component, NeededLink]] = defaultdict(dict)
        for link in outcomes:
            self._links[link.image].update(dict.fromkeys(link.components, link))
        self._owners: dict[object, str] = {}
        """The first program that had a component in some state."""

    def program(self, image: Image, late: dict[Hashable, object] | UserError) -> ProgramStore:
        """A tool that fails counts against the program."""
        run, agenda, links = self._run, self._agenda, self._links[image]
        image = image.failing(self._outcomes[link] for link in links.values())
        faults: Mapping[Component, Faults] = {}
        if FAULTS in agenda.facts or LACKING in agenda.facts:
            faults, errors = find_faults(run, image, FAULTS in agenda.facts, self.provisional)
            image = image.failing(errors)
        broken, facts, stores = image.broken_names(run), [*agenda.at(Level.COMPONENT)], []
        for component in image.components:
            found = faults.get(component, Faults())
            store = self._store(image, component, links.get(component), broken, found)
            try:
                for fact in facts:
                    store.get(run, fact)
            except UserError as error:
                image = image.failing([error])
            else:
                stores.append(store)
        run.tools.runner.check()
        known = {} if isinstance(late, UserError) else dict(late)
        program = ProgramStore(image.failing([late]), tuple(stores), known=known)
        try:
            for fact in (*map(each, agenda.at(Level.UNIT)), *agenda.at(Level.PROGRAM)):
                program.get(run, fact)
        except UserError as error:
            return replace(program, image=program.image.failing([error]))
        return program

    def _store(
        self,
        image: Image,
        component: Component,
        link: NeededLink | None,
        broken: frozenset[str],
        faults: Faults,
    ) -> ComponentStore:
        verdict = self._verdict(link)
        state = (link.key if link and isinstance(verdict, Outcome) else verdict, broken, faults)
        owner = self._owners.setdefault((component, state), image.program.name)
        # The folders that the user names decide which headers are a library's.
        name = ("facts", owner, self._run.snapshot.root, self._run.snapshot.paths)
        fresh = partial(ComponentStore, component, owner, verdict, broken, faults)
        return component.remember(name, state, fresh)

    def _verdict(self, link: NeededLink | None) -> Outcome | Certainty:
        """The link's outcome, or else what a verdict is for want of one."""
        if link is None:
            return Certainty.PREDICTED
        outcome = self._outcomes[link]
        if outcome is None:
            return Certainty.PROVISIONAL
        return outcome if isinstance(outcome, Outcome) else Certainty.PREDICTED
