"""Chooses a compiler for each program and architecture, and plans its units' compiles."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

from omp_lsp.engine.run import Run
from omp_lsp.model import Program, Unit, UserError
from omp_lsp.toolchain import gpu
from omp_lsp.toolchain.compiler import INSTALL, Compiler, TooOld, file_identity, installed, probe
from omp_lsp.toolchain.link import can_link
from omp_lsp.toolchain.plan import Plan, make_plan


@dataclass(frozen=True, slots=True)
class Job:
    """One unit, for one architecture."""

    unit: Unit
    plan: Plan


class Planner:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._probed: dict[str, Compiler | UserError] = {}
        self._best: dict[str, Compiler] = {}
        self._surroundings: dict[tuple[str, str], object] = {}
        self._plans: dict[object, Plan | UserError] = {}
        self.notes: dict[str, None] = {}

    def compiler(self, program: Program, arch: str) -> Compiler:
        """One for the whole program, since bitcode of different releases does not link."""
        gpu.vendor_of(arch)
        for unit in program.units:
            if unit.compiler:
                found = self._probe(unit.compiler)
                if isinstance(found, Compiler):
                    self._note_other_releases(program, found)
                    return found
                if unit.compiler_required:
                    raise _with_origin(found, self._run.snapshot.settings.compiler_origin)
                stand_in = self.best(arch)
                self.notes[
                    f"The build's compiler, `{unit.compiler}`, cannot be used ({_cause(found)}), "
                    f"so the verdicts are those of `{stand_in.name}`."
                ] = None
                return stand_in
        return self.best(arch)

    def best(self, arch: str) -> Compiler:
        """The first clang that can finish the job, else the first that can start it."""
        if arch not in self._best:
            usable, broken = [], {}
            for name in installed():
                found = self._probe(name)
                if isinstance(found, Compiler):
                    usable.append(found)
                    if can_link(found) and gpu.device_runtime(found, arch):
                        usable = [found]
                        break
                elif not isinstance(found, TooOld):
                    broken[os.path.basename(name)] = found
            if not usable:
                errors = (e for e in self._probed.values() if isinstance(e, UserError))
                raise next(errors, UserError(f"no clang was found on PATH; install one: {INSTALL}"))
            self._best[arch] = usable[0]
            for name, error in broken.items():
                self.notes[
                    f"`{name}` was passed over, as {_cause(error)}, so the verdicts are those of "
                    f"`{usable[0].name}`; reinstall it, or choose one with `--compiler`."
                ] = None
        return self._best[arch]

    def job(self, compiler: Compiler, unit: Unit, arch: str) -> Job:
        name = (compiler.identity, arch, unit.language, unit.directory, unit.flags, unit.lto)
        if name not in self._plans:
            try:
                self._plans[name] = self._plan(name, compiler, unit, arch)
            except UserError as error:
                self._plans[name] = error
        plan = self._plans[name]
        if isinstance(plan, UserError):
            raise plan
        return Job(unit, plan)

    def _plan(self, name: object, compiler: Compiler, unit: Unit, arch: str) -> Plan:
        """Planning looks at many folders, so a plan is kept while its libraries stay put."""
        if (compiler.identity, arch) not in self._surroundings:
            found = (
                gpu.device_runtime(compiler, arch),
                gpu.cuda_folder(),
                gpu.omp_header(compiler),
            )
            self._surroundings[compiler.identity, arch] = (found, str(self._run.tools.cache.folder))
        name = (name, self._surroundings[compiler.identity, arch])
        plan = self._run.shared.plans.get(name)
        if plan is None or any(file_identity(path) != was for path, was in plan.libraries):
            plan = self._run.shared.plans.put(
                name, make_plan(self._run.tools, compiler, unit, arch)
            )
        self.notes.update(dict.fromkeys(_notes(plan)))
        return plan

    def _note_other_releases(self, program: Program, chosen: Compiler) -> None:
        for name in dict.fromkeys(unit.compiler for unit in program.units if unit.compiler):
            other = self._probe(name)
            if isinstance(other, UserError) or other.version != chosen.version:
                self.notes[
                    f"The build compiles some files of `{program.name}` with `{name}`, but one "
                    f"link needs one release, so all its verdicts are those of `{chosen.name}`."
                ] = None

    def _probe(self, name: str) -> Compiler | UserError:
        if name not in self._probed:
            try:
                self._probed[name] = probe(self._run.tools, name)
            except UserError as error:
                self._probed[name] = error
        return self._probed[name]


def _with_origin(error: UserError, origin: str) -> UserError:
    """A compiler can be named in three places, and the user has to know which one to mend."""
    cause, mark, advice = error.message.partition(";")
    where = f" (that name comes from {origin})" if origin else ""
    return UserError(f"{cause}{where}{mark}{advice}", error.span, error.code)


def _cause(error: UserError) -> str:
    """An error's message without the next step that it advises."""
    return error.message.partition(";")[0]


def _notes(plan: Plan) -> Iterator[str]:
    name = f"`{plan.compiler.name}`"
    if plan.runtime is None:
        yield (
            f"{name} has no device runtime for {plan.arch}, so what it leaves generic is "
            "predicted; `omp-lsp doctor` says how to add one."
        )
    elif plan.lto and not can_link(plan.compiler):
        yield (
            f"{name} has no `llvm-link` and `opt` beside it, so what it leaves generic is "
            f"predicted; install them: sudo apt-get install llvm-{plan.compiler.major}"
        )
    if plan.vendor is gpu.Vendor.AMD and not plan.has_math_library:
        yield (
            "ROCm's device libraries are not in use, so math functions have no definition; "
            f"to install them: {gpu.INSTALL_ROCM}"
        )
    if plan.borrowed_header:
        yield f"{name} has no `omp.h`, so {plan.borrowed_header} stands in for it."
