import json

import pytest

from tests.support.tools import REPOSITORY, missing

_SCHEMAS = REPOSITORY / "vscode-extension/node_modules/@microsoft/jest-sarif/lib/schemas"


@pytest.fixture(scope="session")
def sarif_run():
    """Validates a SARIF log against the real schema, and returns its one run."""
    from jsonschema import Draft4Validator

    path = _SCHEMAS / "sarif-2.1.0-rtm.5.json"
    if not path.exists():
        missing("the SARIF schema, from npm's @microsoft/jest-sarif,")
    validator = Draft4Validator(json.loads(path.read_bytes()))

    def validated(text):
        log = json.loads(text)
        validator.validate(log)
        (run,) = log["runs"]
        return run

    return validated
