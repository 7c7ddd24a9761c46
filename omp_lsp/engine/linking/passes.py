"""What the files' own passes leave of a component, and whether that settles its kernels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from omp_lsp.analysis.world import World
from omp_lsp.engine.compiling import compiles
from omp_lsp.engine.compiling.compiles import Optimized
from omp_lsp.engine.compiling.component import Component, Member, open_questions
from omp_lsp.engine.compiling.images import Failure, Image, grouped
from omp_lsp.engine.run import Run
from omp_lsp.model import UserError


@dataclass(frozen=True)
class FilePasses:
    component: Component
    optimized: Mapping[int, Optimized]
    """By member, for the undecided ones."""

    @property
    def precede_link(self) -> bool:
        """Whether they ran for the members under LTO. If so, they ran for all of those."""
        return any(index in self.optimized for index in self.component.in_link[:1])

    @cached_property
    def link_world(self) -> World:
        """What the link starts from."""
        component = self.component
        if self.precede_link:
            modules = (self.optimized[index].module for index in component.in_link)
            return component.joined([module for module in modules if module])
        if len(component.in_link) == len(component.members):
            return component.world
        return component.joined([component.members[n].compiled.module for n in component.in_link])

    @cached_property
    def needs_link(self) -> bool:
        """An SPMD kernel never turns generic, so often the files' own passes leave no question."""
        return self.precede_link and bool(open_questions(self.link_world))


def file_passes(run: Run, component: Component) -> FilePasses:
    def collect() -> FilePasses:
        members = {index: component.members[index] for index in component.undecided}
        optimized = {n: compiles.optimized(run, m.job, m.compiled) for n, m in members.items()}
        return FilePasses(component, optimized)

    return component.remember("passes", None, collect)


def optimize_images(run: Run, images: Sequence[Image], every_file: bool) -> Sequence[Image]:
    """A file that crashes its passes leaves its program, which may change what else is needed."""
    while errors := optimize_members(
        run,
        [
            member
            for image in images
            for component in image.components
            for index, member in enumerate(component.members)
            if every_file or index in component.undecided
        ],
    ):
        images = grouped(run, [_without(image, errors) for image in images])
    return images


def optimize_members(run: Run, members: Sequence[Member]) -> dict[str, UserError]:
    """Runs their passes on all cores. The errors are by the key of the compile."""
    fresh = {
        m.compiled.key: m for m in members if not compiles.cached_passes(run, m.job, m.compiled)
    }
    results = run.each(
        "Optimizing", [*fresh.values()], lambda m: compiles.optimized(run, m.job, m.compiled)
    )
    return {key: r for key, r in zip(fresh, results, strict=True) if isinstance(r, UserError)}


def _without(image: Image, errors: Mapping[str, UserError]) -> Image:
    failed = [member for member in image.members if member.compiled.key in errors]
    failures = (Failure(errors[m.compiled.key], image.arch, m.job.unit, m.job) for m in failed)
    members = tuple(member for member in image.members if member.compiled.key not in errors)
    return replace(image, members=members, failures=(*image.failures, *failures))
