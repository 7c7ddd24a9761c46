"""The programs under docs/examples, as real executables before and after their fix."""

import os
import re
import shutil
import subprocess

import pytest

from tests.support.real_build import link_flags, offload_command, run
from tests.support.tools import REPOSITORY, check_json

EXAMPLES = {
    "spmd": ({"OMP121", "OMP132", "OMP133"}, set(), ("spmdized", None)),
    "fallback": ({"OMP121", "OMP132", "OMP133"}, {"OMP121"}, ("generic", "custom")),
    "globalization": ({"OMP112", "OMP113"}, set(), ("spmd", None)),
}


def gpu_architecture():
    if not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    said = subprocess.run(query, capture_output=True, text=True, check=False).stdout
    found = re.match(r"(\d+)\.(\d)", said)
    return found and f"sm_{found[1]}{found[2]}"


def codes(report):
    return {diagnostic["code"] for diagnostic in report["diagnostics"]}


def both_versions(name, folder, arch):
    shutil.copytree(REPOSITORY / "docs" / "examples" / name, folder, dirs_exist_ok=True)
    before, after, verdict = EXAMPLES[name]
    command = [*offload_command(arch=arch), *folder.glob("*.c"), *link_flags()]
    assert codes(check_json(folder, "--arch", arch)) == before
    run([*command, "-o", "before"], folder)
    fixed = check_json(folder, "--arch", arch, "--fix")
    assert codes(fixed) == after
    assert [(k["mode"], k["state_machine"]) for k in fixed["kernels"]] == [verdict]
    run([*command, "-o", "after"], folder)
    return folder / "before", folder / "after"


def output(program, *arguments, **variables):
    env = {**os.environ, **variables}
    done = subprocess.run(
        [program, *arguments], env=env, capture_output=True, text=True, check=True
    )
    return done.stdout


@pytest.mark.parametrize("name", EXAMPLES)
def test_both_versions_link_and_are_right_on_the_host(name, tmp_path):
    for program in both_versions(name, tmp_path, "sm_80"):
        said = output(program, "2", OMP_TARGET_OFFLOAD="disabled", OMP_NUM_THREADS="1")
        assert said.startswith("correct in ")


@pytest.mark.skipif(not gpu_architecture(), reason="there is no NVIDIA GPU")
@pytest.mark.parametrize("name", EXAMPLES)
def test_both_versions_are_right_on_a_gpu(name, tmp_path):
    """Prints the times under `pytest -s`."""
    for program in both_versions(name, tmp_path, gpu_architecture()):
        said = output(program, OMP_TARGET_OFFLOAD="mandatory")
        print(name, program.name, said, end="")
        assert said.startswith("correct in ")
