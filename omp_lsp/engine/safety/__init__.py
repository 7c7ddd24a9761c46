"""Whether a fix is safe: the whole program behaves as before, wherever the edited text is built."""

import math
from collections.abc import Iterator
from itertools import filterfalse

from omp_lsp.engine import trial
from omp_lsp.engine.analysis import Analysis
from omp_lsp.engine.run import Run
from omp_lsp.engine.safety import builds, conversion, device, host, programs
from omp_lsp.engine.safety.assessment import Assessment, combined
from omp_lsp.engine.surroundings import surroundings
from omp_lsp.engine.trial import Trial
from omp_lsp.rules.remedies import Remedy
from omp_lsp.rules.scope import listed
from omp_lsp.rules.sources import Sources
from omp_lsp.source.editing import configurations
from omp_lsp.source.editing.configurations import Configuration
from omp_lsp.source.text import decode

__all__ = ["Assessment", "after_trial", "before_trial", "combined"]

_MOST_NAMES = 3


def before_trial(run: Run, analysis: Analysis, sources: Sources, remedy: Remedy) -> Assessment:
    """What can be said with no compile."""
    own = Assessment(doubts=tuple(filter(None, [remedy.doubt(sources)])))
    return combined((own, device.before_editing(run, analysis, sources, remedy.promises)))


def after_trial(run: Run, analysis: Analysis, remedy: Remedy, tried: Trial) -> Assessment:
    return combined(_Review(run, analysis, remedy, tried).assessments())


class _Review:
    def __init__(self, run: Run, before: Analysis, remedy: Remedy, tried: Trial) -> None:
        self._run = run
        self._before = before
        self._after = tried.after
        self._promises = remedy.promises
        self._edited = {edit.span.path for edit in tried.edits}
        self._around = surroundings(run, before)

    def assessments(self) -> Iterator[Assessment]:
        """The cheapest first."""
        yield conversion.new_hazards(self._before, self._after, self._promises)
        if self._promises:
            yield device.after_editing(self._run, self._after, self._promises)
            yield self._on_the_host(self._after)
            yield from self._in_other_builds(self._after)
        yield from self._in_other_programs()

    def _on_the_host(self, after: Analysis) -> Assessment:
        plans = (member.job.plan for image in after.images for member in image.members)
        if (plan := next(plans, None)) is None:
            return Assessment()
        old, new = (trial.quiet_run(self._run, each.snapshot) for each in (self._before, after))
        return host.on_the_host(old, new, self._around, plan, self._edited, self._promises)

    def _on_the_device(self, after: Analysis) -> Iterator[Assessment]:
        yield device.after_editing(
            trial.quiet_run(self._run, after.snapshot), after, self._promises
        )
        yield conversion.hazards_of_callers(after, self._promises)

    def _in_other_programs(self) -> Iterator[Assessment]:
        if not self._promises:
            return
        for path in programs.headers_beyond_search(self._before, self._around, self._edited):
            yield _doubt(f"this holds for all other programs that include `{path.name}`")
        others = programs.other_programs(self._before, self._around, self._edited)
        if not others:
            return
        some = [f"`{program.name}`" for program in others[:_MOST_NAMES]]
        named = listed([*some, "others"] if others[_MOST_NAMES:] else some)
        snapshot = programs.snapshot_of(self._after.snapshot, others)
        after = trial.analyze_quietly(self._run, snapshot) if snapshot else None
        if after is None or after.report.failed:
            yield _doubt(f"this holds in {named} too, which could not be analyzed")
        if after is not None:
            found = combined((*self._on_the_device(after), *self._in_other_builds(after)))
            if found.refusal:
                yield Assessment(f"in {named}, {found.refusal}")
            yield Assessment(doubts=tuple(f"in {named} {doubt}" for doubt in found.doubts))

    def _in_other_builds(self, after: Analysis) -> Iterator[Assessment]:
        """What is false in another build is still true in this one, so it only raises a doubt."""
        code = builds.promised_code(after, self._around, self._promises)
        if builds.has_variant_for_other_gpu(code):
            yield _doubt("this holds of each `declare variant` for another GPU, which was not seen")
        macros, tried = dict(code.macros), configurations.Values()
        while macros != tried:
            tried = dict(macros)
            if math.prod(map(len, tried.values())) > builds.MOST_BUILDS:
                names = listed([f"`{decode(name)}`" for name in sorted(tried)])
                yield _doubt(f"this holds under every `#if` on {names}, which was not checked")
                return
            for configuration in filterfalse(
                code.is_this_build, configurations.combinations(tried)
            ):
                other = self._analyze_in(after, code, configuration)
                if doubt := self._doubt_in_build(after, other, configuration):
                    yield _doubt(doubt)
                    return
                # Code that was switched on may have `#if`s of its own.
                more = builds.promised_code(other, self._around, self._promises).macros
                macros |= {n: macros.get(n, frozenset()) | values for n, values in more.items()}
        for configuration in code.other_configurations():
            other = self._analyze_in(after, code, configuration)
            if not other.report.failed and (
                doubt := self._doubt_in_build(after, other, configuration)
            ):
                yield _doubt(doubt)
                return

    def _analyze_in(
        self, after: Analysis, code: builds.PromisedCode, configuration: Configuration
    ) -> Analysis:
        return trial.analyze_quietly(self._run, builds.snapshot_in(after, code, configuration))

    def _doubt_in_build(
        self, after: Analysis, other: Analysis, configuration: Configuration
    ) -> str:
        build = configurations.describe(configuration)
        if builds.is_ruled_out(other):
            return ""
        if trial.failed_units(other) - trial.failed_units(after):
            return f"this holds in a build with {build}, which does not compile here"
        found = combined((*self._on_the_device(other), self._on_the_host(other)))
        if found.refusal:
            return f"you make no build with {build}, where {found.refusal}"
        own = (
            combined((*self._on_the_device(after), self._on_the_host(after)))
            if found.doubts
            else found
        )
        fresh = [doubt for doubt in found.doubts if doubt not in own.doubts]
        return f"in a build with {build} {listed(fresh)}" if fresh else ""


def _doubt(text: str) -> Assessment:
    return Assessment(doubts=(text,))
