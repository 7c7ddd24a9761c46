"""python -m tests.edits [--first SEED] [--count N] [--show]"""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.edits.generator import case, whole_program
from tests.edits.trial import FixTally, try_seeds

BATCH = 50
COUNT = 200
LEAST_FIXES = 150


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=COUNT)
    parser.add_argument("--show", action="store_true", help="only print the program")
    options, tally = parser.parse_args(), FixTally()
    seeds = range(options.first, options.first + options.count)
    if options.show:
        print(whole_program(list(map(case, seeds))))
        return False
    for turn, start in enumerate(range(0, len(seeds), BATCH)):
        known, suffix = len(tally.complaints), (".c", ".cpp")[turn % 2]
        with tempfile.TemporaryDirectory() as folder:
            try_seeds(Path(folder).resolve(), seeds[start : start + BATCH], tally, suffix)
        print(f"seeds from {seeds[start]}, in {suffix}: {tally.fixes} fixes", file=sys.stderr)
        for complaint in tally.complaints[known:]:
            print(complaint, flush=True)
    for kind, count in sorted(tally.counts.items()):
        print(f"{count:5} {kind}")
    print(f"{tally.fixes} fixes, {len(tally.complaints)} complaints")
    return bool(tally.complaints) or (len(seeds) >= COUNT and tally.fixes < LEAST_FIXES)


sys.exit(main())
