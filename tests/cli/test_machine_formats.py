import json
import re
from pathlib import Path
from urllib.parse import unquote_to_bytes

import pytest

from omp_lsp.cli.arguments import FORMATS
from omp_lsp.model import Edit, Fix, Related, Safety, Severity, Span
from omp_lsp.source.text import BOM, encode
from tests.cli.samples import (
    CALL,
    HOSTILE,
    MAIN,
    ROOT,
    SOURCE,
    finding,
    kernel,
    places,
    rendered,
    span_of,
)

FIX = Fix("Assume it", Safety.UNSAFE, (Edit(Span.point(MAIN), "#pragma x\n"),))
FAILURE = finding("toolchain", Span.point(ROOT), severity=Severity.ERROR, related=())


def hostile(name):
    path, data = ROOT / f"::{HOSTILE}.c", encode(HOSTILE.replace("\r\n", "")) + b" helper();"
    span = span_of(data, b"helper", path)
    fix = Fix(HOSTILE, Safety.SAFE, (Edit(span, HOSTILE),))
    found = finding(span=span, message=HOSTILE, related=(Related(span, HOSTILE),), fixes=(fix,))
    kernels = [kernel(span=span, function=HOSTILE, program=HOSTILE)]
    return rendered(name, found, files={path: data}, kernels=kernels, notes=[HOSTILE], verbose=True)


@pytest.mark.parametrize("name", FORMATS)
def test_no_format_lets_a_file_steer_the_terminal(name):
    output = hostile(name)
    assert "31m" in output
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e\ud800-\udfff]", output)


@pytest.mark.parametrize("name", FORMATS)
def test_no_format_lets_a_file_command_a_github_runner(name):
    output = hostile(name)
    commands = [line for line in output.splitlines() if line.lstrip().startswith("::")]
    assert len(commands) == (name == "github")
    assert "##[" not in output


def test_json_gives_back_the_very_text():
    (diagnostic,) = json.loads(hostile("json"))["diagnostics"]
    assert diagnostic["message"] == diagnostic["fixes"][0]["edits"][0]["text"] == HOSTILE


def test_json_has_the_fields_that_other_programs_rely_on():
    document = json.loads(rendered("json", finding(fixes=(FIX,)), kernels=[kernel()], known=3))
    place = {"file": "main.c", "line": 3, "column": 1}
    verdict = {"arch": "sm_80", "mode": "generic", "state_machine": "fallback"}
    assert (document["version"], document["failed"]) == (1, False)
    assert document["kernels"][0].items() >= (place | verdict | {"function": "step"}).items()
    (diagnostic,) = document["diagnostics"]
    where = [diagnostic[key] for key in ("line", "column", "end_line", "end_column")]
    assert where == [5, 5, 5, 11]
    assert diagnostic["related"] == [place | {"message": "the kernel in `step`"}]
    edit = place | {"line": 1, "end_line": 1, "end_column": 1, "text": "#pragma x\n"}
    assert diagnostic["fixes"] == [
        {"title": "Assume it", "safety": "unsafe", "automatic": True, "edits": [edit]}
    ]
    assert document["totals"] == {
        "kernels": 1,
        "checked": 1,
        "modes": {"spmd": 0, "spmdized": 0, "generic": 1},
        "state_machines": {"none": 0, "custom": 0, "fallback": 1, "runtime": 0},
        "diagnostics": {"error": 0, "warning": 1, "info": 0, "hint": 0},
        "baselined": 3,
    }


def test_columns_count_characters_and_no_byte_order_mark():
    data = BOM + "/*é😀".encode() + b"\xe9*/helper();"
    span = span_of(data, b"helper")
    assert (places({MAIN: data}).start(span), places({MAIN: data}).end(span)) == ((1, 8), (1, 14))


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("/project/solver/src/a.c", "src/a.c"),
        ("/project/common/a.h", "../common/a.h"),
        ("/usr/include/stdio.h", "/usr/include/stdio.h"),
    ],
)
def test_paths_are_relative_where_they_can_be(path, name):
    assert places().name(Path(path)) == name


def test_concise_is_one_line_for_each_finding():
    assert rendered("concise", finding(message="first\n  second"), FAILURE) == (
        "main.c:5:5: warning: first second [OMP121]\n"
        "omp-lsp: error: `helper` has no device definition [toolchain]\n"
    )


def test_github_annotations_carry_the_chain():
    assert rendered("github", finding(severity=Severity.INFO), FAILURE).splitlines() == [
        "::error title=omp-lsp toolchain::toolchain: `helper` has no device definition",
        "::notice file=main.c,line=5,endLine=5,col=5,endColumn=11,title=omp-lsp OMP121::"
        "main.c:5:5: OMP121: `helper` has no device definition%0Amain.c:3:1: the kernel in `step`",
    ]


def test_github_escapes_what_would_end_a_property_or_a_message():
    path = ROOT / "a,b:100%\n.c"
    found = finding(span=Span.point(path), message="50%0A\r\n", related=())
    line = rendered("github", found, files={path: SOURCE})
    assert "file=a%2Cb%3A100%25%0A.c," in line
    assert line.endswith("50%250A%0D%0A\n")


def test_gitlab_fingerprints_are_distinct_and_outlast_moved_lines():
    def issues(*lines):
        found = [finding(span=Span.point(MAIN, line)) for line in lines]
        return json.loads(rendered("gitlab", *found))

    first, second = issues(5, 6)
    assert first["location"] == {"path": "main.c", "lines": {"begin": 5, "end": 5}}
    assert (first["check_name"], first["severity"]) == ("OMP121", "major")
    assert first["fingerprint"] != second["fingerprint"]
    assert [i["fingerprint"] for i in issues(2, 7)] == [first["fingerprint"], second["fingerprint"]]
    assert json.loads(rendered("gitlab", FAILURE, failed=True))[0]["severity"] == "blocker"


def test_sarif_has_rules_chains_and_fixes(sarif_run):
    run = sarif_run(rendered("sarif", finding("OMP133"), finding(fixes=(FIX,)), notes=["Note."]))
    result = run["results"][1]
    rule = run["tool"]["driver"]["rules"][result["ruleIndex"]]
    assert rule["id"] == result["ruleId"] == "OMP121"
    assert "SPMD" in rule["help"]["markdown"]
    flow = result["codeFlows"][0]["threadFlows"][0]["locations"]
    assert [s["location"]["physicalLocation"]["region"]["startLine"] for s in flow] == [
        3,
        CALL.line,
    ]
    (change,) = result["fixes"][0]["artifactChanges"]
    assert change["artifactLocation"] == {"uri": "main.c", "uriBaseId": "SRCROOT"}
    assert change["replacements"][0]["insertedContent"] == {"text": "#pragma x\n"}
    assert run["invocations"] == [
        {
            "executionSuccessful": True,
            "toolExecutionNotifications": [{"level": "note", "message": {"text": "Note."}}],
        }
    ]


def test_sarif_makes_no_link_or_placeholder_of_a_message(sarif_run):
    (result,) = sarif_run(hostile("sarif"))["results"]
    assert r"\[l\](1) {{0}}" in result["message"]["text"]
    uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert re.fullmatch(r"[\w%./-]+", uri)
    assert unquote_to_bytes(uri) == encode(f"::{HOSTILE}.c")
    assert (
        "binary" in result["fixes"][0]["artifactChanges"][0]["replacements"][0]["insertedContent"]
    )


def test_sarif_of_a_failed_run_says_so(sarif_run):
    (invocation,) = sarif_run(rendered("sarif", FAILURE, failed=True))["invocations"]
    assert invocation["executionSuccessful"] is False
    assert invocation["toolExecutionNotifications"][0]["level"] == "error"
