"""Files that call each other, and the views of them that the rules need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from omp_lsp.analysis.effects import Classifier
from omp_lsp.analysis.references import Finished, References
from omp_lsp.analysis.runtime import has_variable_or_query, is_openmp
from omp_lsp.analysis.world import Node, World
from omp_lsp.engine.compiles import Compiled, Optimized
from omp_lsp.engine.links import Outcome
from omp_lsp.engine.targets import Job
from omp_lsp.ir.graph import closure
from omp_lsp.ir.summary import Construct, Destroyed, Function, Linkage, Module
from omp_lsp.rules.libraries import PARTLY_DEFINED
from omp_lsp.toolchain.gpu import Vendor

if TYPE_CHECKING:
    from omp_lsp.engine.examine import Examination


@dataclass(frozen=True, slots=True)
class Member:
    job: Job
    compiled: Compiled

    @property
    def optimized(self) -> Optimized | None:
        return next(iter(self.compiled.later), None)


class Component:
    """Kept between runs for as long as none of its files changes."""

    def __init__(self, members: Sequence[Member]) -> None:
        self.members = members
        self.plan = members[0].job.plan
        self.in_link = [n for n, member in enumerate(members) if member.job.plan.lto]
        self.examinations: dict[tuple[object, ...], Examination] = {}
        self.outcomes: dict[str, Outcome] = {}
        """Of its latest link."""
        self.finished: dict[str, Finished] = {}
        """Its latest finished code, where a question has needed that."""
        self.destroyed: dict[int, tuple[Destroyed, ...]] = {}
        """For those of `at_risk` that were looked at."""
        self._file_worlds: dict[int, World] = {}

    def _world(self, modules: Sequence[Module], linked: bool) -> World:
        return World(modules, linked, amd=self.plan.vendor is Vendor.AMD)

    @cached_property
    def world(self) -> World:
        """The front end's IR of all members."""
        return self._world([member.compiled.module for member in self.members], linked=True)

    def file_world(self, index: int) -> World:
        """What `openmp-opt` sees of a member that is compiled without LTO."""
        if index not in self._file_worlds:
            self._file_worlds[index] = self._world([self.members[index].compiled.module], False)
        return self._file_worlds[index]

    @cached_property
    def link_world(self) -> World:
        """What the link starts from. The members in it must have been optimized."""
        optimized = (self.members[index].optimized for index in self.in_link)
        return self._world([o.module for o in optimized if o and o.module], linked=True)

    @cached_property
    def unoptimized_link_world(self) -> World:
        """The members under LTO, as the front end left them."""
        if len(self.in_link) == len(self.members):
            return self.world
        return self._world([self.members[n].compiled.module for n in self.in_link], linked=True)

    @cached_property
    def undecided(self) -> list[int]:
        """The members whose passes must run. SPMD kernels with no globalized local need none."""
        own = {node.module for node in _open_questions(self.world)}
        linked = self.in_link if own.intersection(self.in_link) else []
        return sorted(own.union(linked))

    @cached_property
    def needs_link(self) -> bool:
        """An SPMD kernel never turns generic, so often the files' own passes leave no question."""
        started = set(self.undecided).intersection(self.in_link)
        return bool(started and _open_questions(self.link_world))

    @cached_property
    def shares_runtime_code(self) -> bool:
        """Whether a verdict hangs on the runtime's writes, and so on all its other callers."""
        classifier = Classifier(self.world, {})
        kernels = (node for node in _open_questions(self.world) if node.function.is_kernel)
        nodes = closure(kernels, lambda node: (to for _, to in classifier.effects(node).callees))
        return any(classifier.effects(node).runtime_writes for node in nodes)

    @cached_property
    def references(self) -> References:
        return References(self.world)

    @cached_property
    def at_risk(self) -> dict[int, frozenset[str]]:
        """By member, the functions that may run on a copy of the runtime that nothing started."""
        found = {}
        for index, member in enumerate(self.members):
            plan, module = member.job.plan, member.compiled.module
            if plan.lto or plan.runtime is None or plan.level == 0:
                continue
            functions: Iterable[Function] = module.functions.values()
            if module.kernels:
                functions = (n.function for n in self._called_from_afar if n.module == index)
            if symbols := frozenset(f.symbol for f in functions if _uses_runtime(f)):
                found[index] = symbols
        return found

    @cached_property
    def _called_from_afar(self) -> dict[Node, None]:
        """The functions that a call from another file leads to."""
        if len(self.members) == 1:
            return {}
        edges = self.references.edges
        entries = (to for n in self.world.nodes for _, to in edges(n) if to.module != n.module)
        strong = (node for node in entries if node.function.linkage is not Linkage.INLINE)
        return closure(strong, lambda node: (to for _, to in edges(node)))

    @cached_property
    def unresolved(self) -> frozenset[str]:
        """The symbols that some member leaves to others, or to the runtime, and none defines."""
        modules = [member.compiled.module for member in self.members]
        declared = frozenset(symbol for module in modules for symbol in module.demands.undefined)
        # Without LTO the front end has already linked these in.
        declared |= {s for module in modules for s in PARTLY_DEFINED if s in module.functions}
        return declared.difference(*(module.defined for module in modules))

    @cached_property
    def used(self) -> frozenset[str]:
        """Those of `unresolved` that a kernel may reach."""
        uses = (use for node in self.references.reached for use in self.references.uses(node))
        return self.unresolved.intersection(use.symbol for use in uses)

    @cached_property
    def constructs(self) -> list[tuple[int, Construct]]:
        """What the back end may stop at, by member. Without LTO it compiles unused code too."""
        return [
            (index, construct)
            for index, member in enumerate(self.members)
            for construct in member.compiled.module.demands.constructs
            if not member.job.plan.lto
            or self.world.find(construct.function, index) in self.references.reached
        ]


def _uses_runtime(function: Function) -> bool:
    return bool(function.variables) or any(is_openmp(call.callee or "") for call in function.calls)


def _open_questions(world: World) -> list[Node]:
    generic = [kernel for kernel in world.kernels if kernel.function.starts_generic]
    others = (node for node in world.nodes if has_variable_or_query(node.function))
    return generic + list(filter(world.is_reached, others))
