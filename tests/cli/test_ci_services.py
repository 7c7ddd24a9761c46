"""What GitHub and GitLab need of a report: paths from the repository's root, and small enough."""

import json
import re

import pytest

from omp_lsp.cli.formats import CheckOutcome, render
from omp_lsp.cli.places import Places
from omp_lsp.model import Related, Report, Severity, Span
from omp_lsp.rules.catalog import RULES
from tests.cli.samples import CALL, MAIN, SOURCE, finding, rendered
from tests.server.programs import OPAQUE
from tests.support.tools import need, omp_lsp, write


@pytest.mark.parametrize("name", ["github", "gitlab", "sarif"])
@pytest.mark.parametrize("checkout", ["git", "worktree", "tarball"])
def test_the_working_folder_changes_no_path_and_no_fingerprint(
    tmp_path, monkeypatch, name, checkout
):
    marks = {"git": {".git/HEAD": ""}, "worktree": {".git": "gitdir: /elsewhere"}, "tarball": {}}
    top = write(tmp_path / "repo", {"src/a.c": SOURCE, **marks[checkout]})
    folders = [top / "src", top / "build"]
    if checkout == "tarball":
        monkeypatch.setenv("GITHUB_WORKSPACE", str(top))
    else:
        folders.append(tmp_path / "build-outside")

    def run_from(folder):
        on_file = finding(span=Span.point(top / "src/a.c", 5), related=())
        on_folder = finding("no-kernels", Span.point(folder), related=())
        return render(name, CheckOutcome(Report((), (on_file, on_folder)), Places(folder)))

    assert re.search(r'[="]src/a\.c', run_from(top))
    assert {run_from(folder) for folder in folders} == {run_from(top)}


def test_a_fingerprint_is_what_the_first_release_gave():
    (issue,) = json.loads(rendered("gitlab", finding()))
    assert issue["fingerprint"] == "fb53281a94bbbc301d0e495ee588c9e1"
    moved = finding(span=Span.point(MAIN.with_name("app.c")), moved_from=CALL)
    assert json.loads(rendered("gitlab", moved))[0]["fingerprint"] == issue["fingerprint"]


def test_github_gets_the_most_important_and_a_count_of_the_rest():
    at = [Span.point(MAIN, line) for line in range(1, 31)]
    findings = [finding(code, span) for span in at for code in ("OMP133", "OMP121")]
    findings += [finding("OMP110", span, severity=Severity.INFO) for span in at[:10]]
    findings += [finding("OMP112", at[-1]), finding("miscompiled", severity=Severity.ERROR)]
    *lines, last = rendered("github", *findings).splitlines()
    shown = [re.match(r"::(\w+) .*title=omp-lsp ([\w-]+)::", line).groups() for line in lines]
    assert shown == [
        ("error", "miscompiled"),
        ("warning", "OMP121"),
        ("warning", "OMP112"),
        *[("warning", "OMP121")] * 8,
        *[("notice", "OMP110")] * 9,
    ]
    assert last.startswith("::notice title=omp-lsp::52 more findings")
    assert "30 OMP133, 21 OMP121, 1 OMP110" in last


@pytest.mark.parametrize("filler", ["x", "%", "語"])
def test_a_long_annotation_keeps_its_ends_within_githubs_limit(filler):
    steps = tuple(Related(CALL, f"step {n}. {filler * 400}") for n in range(50))
    long = finding(message=f"The cause {filler * 9000}; the next step", related=steps)
    message = rendered("github", long).removesuffix("\n").split("::", 2)[2]
    assert len(message.encode()) <= 4096
    for kept in ("The cause", "the next step", "step 0.", "42 more steps", "step 49."):
        assert kept in message
    assert not re.search("%(?!25|0A)", message)


def test_no_help_in_sarif_has_a_link_that_leads_nowhere(sarif_run):
    rules = sarif_run(rendered("sarif", *map(finding, RULES)))["tool"]["driver"]["rules"]
    helps = {rule["id"]: rule["help"] for rule in rules}
    for each in helps.values():
        prose = re.sub(r"(?s)```.*?```|`[^`]*`", "``", each["markdown"])
        assert all(link.startswith("https://") for link in re.findall(r"\]\((.*?)\)", prose))
        assert not re.search(r"\.md\b[^ ]*\)", each["text"])
    assert f"[OMP133]({RULES['OMP133'].url})" in helps["OMP132"]["markdown"]


def test_the_real_command_from_a_subfolder_logs_what_github_would_drop(tmp_path):
    source = OPAQUE.replace("    probe();\n", "    probe();\n" * 6)
    write(tmp_path, {".git/HEAD": "", "src/a.c": source})
    done = omp_lsp(tmp_path / "src", "check", "--format", "github", "--compiler", need("clang-19"))
    assert re.findall(r"^::warning file=([^,]+)", done.stdout, re.M) == ["src/a.c"] * 10
    assert "::3 more findings" in done.stdout
    assert len(re.findall(r"^src/a\.c:\d+:\d+: warning: .*\[OMP133\]", done.stderr, re.M)) == 3
