"""Judge the safe fixes of many generated projects. Exits with 1 if a target is missed."""

import argparse
import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.generated.judge import judge
from tests.generated.projects import generate
from tests.generated.tally import LEAST_SHARE_FIXED, Tally

FULL_COUNT = 150
SAFE_FIXES_TO_EXCEED = 300


def judge_and_keep_failure(seed, root):
    project, folder = generate(seed), root / f"seed-{seed}"
    outcome = judge(project, folder)
    kinds = {"WRONG": outcome.wrong, "ERROR": outcome.errors, "missed": outcome.missed}
    if faults := [f"{kind}: {fault}" for kind, faults in kinds.items() for fault in faults]:
        command = f"omp-lsp check --diff {project.checked_path}"
        (folder / "faults.txt").write_text("\n".join([command, *faults, ""]))
        print("\n".join(f"seed {seed}: {fault}" for fault in faults), flush=True)
    else:
        shutil.rmtree(folder)
    return outcome


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.generated", description=__doc__)
    parser.add_argument("--count", type=int, default=FULL_COUNT, help="how many seeds to run")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="projects at a time")
    arguments = parser.parse_args()
    root = Path(tempfile.mkdtemp(prefix="omp-lsp-generated-")).resolve()
    print(f"Projects with a wrong or a missed fix are kept in {root}", flush=True)
    seeds = range(arguments.first, arguments.first + arguments.count)
    with tempfile.TemporaryDirectory() as cache, ThreadPoolExecutor(arguments.jobs) as pool:
        os.environ["OMP_LSP_CACHE_DIR"] = cache
        tally = Tally(list(pool.map(lambda seed: judge_and_keep_failure(seed, root), seeds)))
    print(f"\n{tally}")
    too_few = arguments.count >= FULL_COUNT and tally.safe <= SAFE_FIXES_TO_EXCEED
    return bool(tally.wrong or tally.errors or too_few or tally.share_fixed < LEAST_SHARE_FIXED)


if __name__ == "__main__":
    sys.exit(main())
