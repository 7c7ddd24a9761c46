"""`omp-lsp/status`, and the log of notes and builds."""

from omp_lsp.model import BuildReport, Mode, Report, Severity
from omp_lsp.rules.catalog import RULES
from omp_lsp.server.protocol.convert import printable
from omp_lsp.server.scheduling.builder import FinishedBuild
from omp_lsp.server.scheduling.scope import EditorScope
from omp_lsp.server.server import Server

_MOST_NOTES_REMEMBERED = 1000


def register(server: Server) -> None:
    server.scopes.listeners.append(_StatusSender(server).update)


class _StatusSender:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._sent: dict[str, object] = _params("idle", 0, 0, _summary(0, 0))
        self._notes: set[str] = set()
        self._builds: dict[EditorScope, BuildReport] = {}

    def update(self) -> None:
        scopes = list(self._server.scopes)
        self._log(scopes)
        listed = self._server.scopes.directives()
        kernels = {(each.scope, k.id): k for each in listed for k in each.directive.kernels}
        generic = sum(kernel.mode is Mode.GENERIC for kernel in kernels.values())
        serial = sum(bool(k.shape and k.shape.is_serial) for k in kernels.values())
        summary = _summary(len(kernels), generic) + f", {serial} serial" * bool(serial)
        state, message = self._state(scopes) or ("idle", summary)
        params = _params(state, len(kernels), generic, message) | self._gaps(scopes)
        if serial:
            params["serial"] = serial
        if any(self._server.scopes.builder(scope).busy for scope in scopes):
            params["building"] = True
        if params != self._sent:
            self._sent = params
            said = {key: self._words(value) for key, value in params.items()}
            self._server.client.notify("omp-lsp/status", said)

    def _words(self, value: object) -> object:
        return self._server.convert.message(value) if isinstance(value, str) else value

    def _gaps(self, scopes: list[EditorScope]) -> dict[str, object]:
        """Why the list of kernels may lack some."""
        surveys = [self._server.scopes.survey(scope) for scope in scopes]
        if any(survey.busy for survey in surveys):
            return {"incomplete": "Still analyzing the project"}
        for failure in (failure for survey in surveys for failure in survey.failures):
            span = failure.span
            where = "" if span.path.is_dir() else f"`{span.path.name}`, line {span.line}: "
            return {"incomplete": f"Part of the project is not analyzed. {where}{failure.message}"}
        return {}

    def _state(self, scopes: list[EditorScope]) -> tuple[str, str] | None:
        builders = [self._server.scopes.builder(scope) for scope in scopes]
        if busy := [scope for scope in scopes if scope.busy]:
            linking = all(scope.current for scope in busy)
            return "analyzing", "Confirming provisional verdicts" if linking else "Analyzing"
        if any(builder.busy for builder in builders):
            return "building", "Building GPU binaries"
        for scope in scopes:
            if scope.view and scope.view.report.failed:
                return "failed", _first_error(scope.view.report)
        for scope, builder in zip(scopes, builders, strict=True):
            if scope.focus and builder.last and builder.last.report.failed and builder.current:
                return "failed", build_failure(builder.last.report)
        if any(self._server.scopes.survey(scope).busy for scope in scopes):
            return "analyzing", "Analyzing the rest of the project"
        return None

    def _log(self, scopes: list[EditorScope]) -> None:
        for scope in scopes:
            self._log_once(scope.view.report.notes if scope.view else ())
        builds = {s: b for s in scopes if (b := self._server.scopes.builder(s).last)}
        for scope, build in builds.items():
            if build.report is not self._builds.get(scope):
                self._log_build(build)
        self._builds = {scope: build.report for scope, build in builds.items()}

    def _log_build(self, build: FinishedBuild) -> None:
        client, report = self._server.client, build.report
        self._log_once(report.notes)
        for binary in report.binaries:
            if binary.fresh and (path := binary.path or binary.assembly):
                client.log(printable(f"Built {path}"))
        if report.failed:
            client.log_error(self._server.convert.message(build_failure(report)))

    def _log_once(self, notes: tuple[str, ...]) -> None:
        if len(self._notes) > _MOST_NOTES_REMEMBERED:
            self._notes.clear()
        for note in notes:
            if note not in self._notes:
                self._notes.add(note)
                self._server.client.log(self._server.convert.message(note))


def _params(state: str, kernels: int, generic: int, message: str) -> dict[str, object]:
    return {"state": state, "kernels": kernels, "generic": generic, "message": message}


def _summary(kernels: int, generic: int) -> str:
    if not kernels:
        return "No kernels"
    return f"{kernels} kernel{'s' * (kernels != 1)}, {generic or 'none'} generic"


def _first_error(report: Report | BuildReport) -> str:
    errors = [finding for finding in report.findings if finding.severity is Severity.ERROR]
    causes = [error for error in errors if RULES[error.code].stops_work] or report.findings
    return causes[0].message if causes else "see the log"


def build_failure(report: BuildReport) -> str:
    kept = any(binary.path and not binary.fresh for binary in report.binaries)
    outcome = ", and the last good binary is kept" if kept else ""
    return f"The build failed{outcome}: {_first_error(report)}"
