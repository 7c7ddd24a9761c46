"""Compiles a project, and sorts the results by program and architecture."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from omp_lsp.analysis.components import components
from omp_lsp.engine import compiles
from omp_lsp.engine.component import Component, Member
from omp_lsp.engine.links import Link
from omp_lsp.engine.run import Run
from omp_lsp.engine.targets import Job, Planner
from omp_lsp.model import Program, Project, Span, Unit, UserError
from omp_lsp.project.scanning.scan import scan_source
from omp_lsp.rules.scope import Diagnosis
from omp_lsp.source.text import decode
from omp_lsp.toolchain.link import can_link

_SPARE_COMPONENTS = 3
_DEFINITION = re.compile(r"(\w+)\s*\((?:[^();]|\([^();]*\))*\)[\w\s&]*[{:]")


@dataclass(frozen=True, slots=True)
class Failure:
    error: UserError
    arch: str
    unit: Unit | None = None
    job: Job | None = None

    @property
    def span(self) -> Span | None:
        return self.error.span or (Span.point(self.unit.source) if self.job and self.unit else None)


@dataclass
class Image:
    """One program, for one architecture: what becomes one GPU binary."""

    program: Program
    arch: str
    members: list[Member] = field(default_factory=list)
    components: list[Component] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    on_host: list[Diagnosis] = field(default_factory=list)
    """What LLVM did to the host's code, if `select` asks for that."""

    @property
    def in_link(self) -> list[Member]:
        return [member for member in self.members if member.job.plan.lto]

    @property
    def level(self) -> int:
        """A database does not hold the link's command, so its level is taken from the files'."""
        return max((member.job.plan.level for member in self.in_link), default=0)

    @property
    def can_link(self) -> bool:
        plans = [member.job.plan for member in self.in_link[:1]]
        return all(plan.runtime and can_link(plan.compiler) for plan in plans)

    def link(self, members: Sequence[Member], keys: Sequence[str] = ()) -> Link:
        modules = tuple(member.compiled.module for member in members)
        apart = [m.compiled.module.needed for m in self.members if not m.job.plan.lto]
        wanted = frozenset(
            s for module in modules for needed in apart for s in needed & module.defined
        )
        keys = keys or [member.compiled.key for member in members]
        return Link(members[0].job.plan, self.level, tuple(keys), modules, wanted)

    def has_main(self, run: Run) -> bool:
        """Without a `main` the program may be a library, with users that are out of sight."""
        units = (*self.program.units, *self.program.host_units)
        texts = (run.texts.text(unit.source).data for unit in units)
        return any(b"main" in data and scan_source(data).mains for data in texts)

    def broken_names(self, run: Run) -> frozenset[str]:
        """The functions that the failed files seem to define. They do not parse, so by pattern."""
        texts = (run.texts.text(f.unit.source).data for f in self.failures if f.unit)
        return frozenset(name for data in texts for name in _DEFINITION.findall(decode(data)))


def compile_project(run: Run, project: Project, planner: Planner) -> list[Image]:
    images = [
        Image(program, arch)
        for program in project.programs
        for arch in dict.fromkeys(arch for unit in program.units for arch in unit.archs)
    ]
    wanted = [(image, job) for image in images for job in _jobs(run, image, planner)]
    unique = {(job.plan.key, job.unit.source): job for _, job in wanted}
    results = dict(zip(unique, compiles.compile_all(run, list(unique.values())), strict=True))
    for image, job in wanted:
        result = results[job.plan.key, job.unit.source]
        if isinstance(result, UserError):
            image.failures.append(Failure(result, image.arch, job.unit, job))
        else:
            image.members.append(Member(job, result))
    group(run, images)
    return images


def _jobs(run: Run, image: Image, planner: Planner) -> Iterator[Job]:
    try:
        compiler = planner.compiler(image.program, image.arch)
    except UserError as error:
        image.failures.append(Failure(error, image.arch))
        return
    for unit in image.program.units:
        if image.arch in unit.archs and (unit.offloads or not run.snapshot.focus):
            try:
                yield planner.job(compiler, unit, image.arch)
            except UserError as error:
                image.failures.append(Failure(error, image.arch, unit))


def group(run: Run, images: Sequence[Image]) -> None:
    """Split each image into components, reusing those whose files have not changed."""
    memo = run.shared.components
    groups = [
        (image, [members[index] for index in indexes])
        for image in images
        for members in [[m for m in image.members if m.compiled.has_device_code]]
        for indexes in components([member.compiled.module for member in members])
    ]
    memo.size = max(memo.size, len(groups) + _SPARE_COMPONENTS)
    names = [tuple(member.compiled.key for member in members) for _, members in groups]
    known = [memo.get(name) for name in names]
    for image in images:
        image.components = []
    for (image, members), name, component in zip(groups, names, known, strict=True):
        image.components.append(component or memo.get(name) or memo.put(name, Component(members)))
