"""Runs `omp-lsp check` on a project, and holds its safe fixes against the project's truth."""

import json
import subprocess
from dataclasses import dataclass

from tests.generated import conditions
from tests.generated.edits import promises_made, promises_named
from tests.generated.projects import Project
from tests.generated.truth import Promise
from tests.support.tools import OMP_LSP


@dataclass(frozen=True)
class Outcome:
    project: Project
    safe: frozenset[tuple[str, Promise]] = frozenset()
    """Each function and promise that some safe fix joins."""
    errors: tuple[str, ...] = ()
    """Why the project, or one of its fixes, could not be judged."""

    @property
    def wrong(self):
        """A sentence for each safe fix whose promise is false or hazardous."""
        truths = self.project.truths
        return sorted(
            f"{promise.value} on {name} is called safe, despite: {' < '.join(causes[0])}"
            for name, promise in self.safe
            if (causes := truths[name].causes(promise))
        )

    @property
    def missed(self):
        """A sentence for each harmless callee without a safe fix."""
        return [
            f"{callee.name} gets no safe {callee.promise.value}, with only: "
            + ", ".join(sorted(callee.truth.ingredients))
            for callee in self.project.callees
            if callee.truth.keeps(callee.promise) and not self.fixes(callee)
        ]

    def fixes(self, callee):
        """Whether the callee gets the promise that it was built for, or one that gains as much."""
        enough = {callee.promise}
        if callee.promise is Promise.NO_OPENMP and callee.truth.keeps(Promise.NO_OPENMP):
            enough.add(Promise.NO_PARALLELISM)
        return any((callee.name, promise) in self.safe for promise in enough)


def judge(project, folder, jobs=1):
    project.write(folder)
    if errors := _errors_in_the_other_build(project, folder):
        return Outcome(project, errors=errors)
    command = [*OMP_LSP, "check", "--format", "json", "--jobs", str(jobs), project.checked_path]
    done = _run(command, folder)
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:
        said = done.stderr + done.stdout
        return Outcome(project, errors=(f"`check` ended with {done.returncode}: {said[:2000]}",))
    return _read_report(project, json.loads(done.stdout)["diagnostics"])


def _run(command, folder):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def _errors_in_the_other_build(project, folder):
    """`check` compiles this build, but nothing else would compile what an `#if` switches off."""
    options = ["-fsyntax-only", "-fopenmp", *conditions.OTHER_BUILD]
    done = _run([project.compiler, *options, *project.sources], folder)
    return (f"the project does not compile: {done.stderr}",) if done.returncode else ()


def _read_report(project, diagnostics):
    safe, errors = set(), []
    for fix in (fix for each in diagnostics for fix in each["fixes"] if fix["safety"] == "safe"):
        made = promises_made(project.files, fix)
        if not made and any(promises_named(edit["text"]) for edit in fix["edits"]):
            errors.append(f"the generator knows nothing of the function in: {fix['title']}")
        safe |= made
    # A callee that stands in no kernel's way would pass for rightly refused.
    reported = " ".join(each["message"] for each in diagnostics)
    errors += [
        f"no finding names {c.name}" for c in project.callees if f"`{c.name}`" not in reported
    ]
    return Outcome(project, frozenset(safe), tuple(errors))
