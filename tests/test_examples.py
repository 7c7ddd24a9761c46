"""The programs under docs/examples, as real executables before and after their fix."""

import os
import re
import shutil
import statistics
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.real_build import link_flags, offload_command, run
from tests.support.tools import REPOSITORY, check_json, cuda_12, need, omp_lsp

EXAMPLES = {
    "spmd": ({"OMP121", "OMP132", "OMP133"}, set(), ("spmdized", None)),
    "fallback": ({"OMP121", "OMP132", "OMP133"}, {"OMP121"}, ("generic", "custom")),
    "globalization": ({"OMP112", "OMP113"}, set(), ("spmd", None)),
}
LAUNCH_MODES = {"generic": "Generic", "spmdized": "Generic-SPMD", "spmd": "SPMD"}
TIMED_RUNS = 9


@dataclass
class Version:
    kernel: dict
    program: Path
    """As clang builds it."""
    with_our_binary: Path
    """The same host code around the device image of `omp-lsp build`."""


@pytest.fixture(autouse=True)
def toolkit(monkeypatch):
    monkeypatch.setenv("CUDA_PATH", str(cuda_12()))


def gpu_architecture():
    if not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    said = subprocess.run(query, capture_output=True, text=True, check=False).stdout
    found = re.match(r"(\d+)\.(\d)", said)
    return found and f"sm_{found[1]}{found[2]}"


def codes(report):
    return {diagnostic["code"] for diagnostic in report["diagnostics"]}


def link(folder, arch, name, report):
    command = [*offload_command(arch=arch), *folder.glob("*.c"), *link_flags()]
    run([*command, "-o", name], folder)
    built = omp_lsp(folder, "build", "--arch", arch)
    assert built.returncode == 0, built.stdout + built.stderr
    (image,) = folder.glob(".omp-lsp/bin/*.cubin")
    ours = folder / f"{name}-ours"
    run([*command, f"-Wl,--override-image=openmp={image}", "-o", ours], folder)
    assert image.read_bytes() in ours.read_bytes()
    (kernel,) = report["kernels"]
    return Version(kernel, folder / name, ours)


def both_versions(name, folder, arch):
    shutil.copytree(REPOSITORY / "docs" / "examples" / name, folder, dirs_exist_ok=True)
    codes_before, codes_after, verdict = EXAMPLES[name]
    report = check_json(folder, "--arch", arch)
    assert codes(report) == codes_before
    before = link(folder, arch, "before", report)
    report = check_json(folder, "--arch", arch, "--fix")
    assert codes(report) == codes_after
    after = link(folder, arch, "after", report)
    assert (after.kernel["mode"], after.kernel["state_machine"]) == verdict
    return before, after


def checked_run(program, *arguments, **variables):
    """Gives the seconds that the program reports, and the runtime's log."""
    env = {**os.environ, "OMP_TARGET_OFFLOAD": "mandatory", **variables}
    done = subprocess.run(
        [program, *arguments], env=env, capture_output=True, text=True, check=False
    )
    said = re.fullmatch(r"correct in ([\d.]+) s\n", done.stdout)
    assert said, done.stdout + done.stderr
    assert done.returncode == 0, done.stderr
    return float(said[1]), done.stderr


@pytest.mark.parametrize("name", EXAMPLES)
def test_both_versions_link_and_are_right_on_the_host(name, tmp_path):
    for version in both_versions(name, tmp_path, "sm_80"):
        checked_run(version.program, "2", OMP_TARGET_OFFLOAD="disabled", OMP_NUM_THREADS="1")


@pytest.mark.skipif(not gpu_architecture(), reason="there is no NVIDIA GPU")
@pytest.mark.parametrize("name", EXAMPLES)
def test_both_versions_are_right_on_a_gpu_and_launch_in_the_reported_mode(name, tmp_path):
    """Prints the times under `pytest -s`."""
    versions = both_versions(name, tmp_path, gpu_architecture())
    for version in versions:
        for program in (version.program, version.with_our_binary):
            _, log = checked_run(program, "2", LIBOMPTARGET_INFO="16")
            assert set(re.findall(r"in (\S+) mode", log)) == {LAUNCH_MODES[version.kernel["mode"]]}
    rounds = [[checked_run(each.program)[0] for each in versions] for _ in range(TIMED_RUNS)]
    before, after = zip(*rounds, strict=True)
    ratio = statistics.median(before) / statistics.median(after)
    print(f"\n{name}: before {spread(before)}, after {spread(after)}, ratio {ratio:.2f}")


def spread(seconds):
    return f"{statistics.median(seconds):.4f} s ({min(seconds):.4f} to {max(seconds):.4f})"


def test_the_readme_quotes_real_findings():
    tour = REPOSITORY / "docs/examples/tour"
    report = check_json(tour, "--no-fixes", "--compiler", need("clang-19"))
    quoted = re.findall(r"^\| .*\? \| (.*) \|$", (REPOSITORY / "README.md").read_text(), re.M)
    assert len(quoted) == 4
    assert set(quoted) <= {each["message"] for each in report["diagnostics"]}
