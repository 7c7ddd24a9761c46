"""Runs the example and the fix on each rule's page."""

import re

import pytest

from omp_lsp.rules.catalog import RULES
from tests.engine.pages import FOLDER, pages

SECTIONS = [
    pytest.param(code, heading, text, id=f"{code}-{heading}")
    for code, rule in RULES.items()
    for heading, text in re.findall(r"## (Example|Fix)\n(.*?```c\n.*?)```\n", rule.text, re.DOTALL)
]


def test_the_pages_in_docs_are_current():
    written = {path.name: path.read_text() for path in FOLDER.iterdir()}
    assert written == pages(), "run `python -m tests.engine.pages`"


def test_every_warning_has_a_cost_an_example_and_a_fix():
    for rule in RULES.values():
        if rule.severity in ("warning", "error") and rule.code != "kernel-regressed":
            assert {"Cost", "Example", "Fix"} <= set(re.findall(r"## (\w+)", rule.text)), rule.code


@pytest.mark.parametrize(("code", "heading", "text"), SECTIONS)
def test_an_example_gets_its_code_and_a_fix_does_not(engine, snapshot, code, heading, text):
    prose, _, source = text.partition("```c\n")
    # A fix is built as its example is, unless it says otherwise.
    example = RULES[code].text.partition("## Example")[2].partition("```")[0]
    flags = re.findall(r"With\s+`-- ([^`]+)`:", example + prose)[-1:]
    archs = re.findall(r"With\s+`--arch (\w+)`:", prose)
    request = snapshot(source, *"".join(flags).split(), arch=(*archs, "sm_80")[0], select=(code,))
    report = engine.build(request) if code == "undefined-symbol" else engine.analyze(request).report
    codes = {finding.code for finding in report.findings}
    assert codes == ({code} if heading == "Example" else set())
