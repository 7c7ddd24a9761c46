"""The first seeds of `python -m tests.edits`."""

from tests.edits.trial import TEAMS, THREADS, FixTally, teams_and_threads, try_seeds


def test_a_run_has_several_teams_and_threads(tmp_path):
    assert teams_and_threads(tmp_path) == (TEAMS, THREADS)


def test_no_fix_makes_a_right_program_wrong(tmp_path):
    tally = FixTally()
    try_seeds(tmp_path.resolve(), range(20), tally)
    assert tally.complaints == []
    assert tally.counts["safe fixes of idle-threads"]
    assert tally.counts["unsafe fixes of idle-threads"]
