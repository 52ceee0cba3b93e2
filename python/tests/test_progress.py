"""The estimate of the time left, on a clock that the tests set."""

import hearsim
from hearsim.report.progress import Tracker, showing


class Clock:
    now_s = 0

    def __call__(self):
        return self.now_s


def test_lines_start_after_ten_seconds_and_grow_rarer():
    clock = Clock()
    tracker = Tracker([""], [1], 0, clock)
    lines = {}
    for second in range(2000):
        clock.now_s = second
        tracker.update(0, clock.now_s / 8000)
        if line := tracker.due_line():
            lines[clock.now_s] = line
    assert list(lines) == [10, 20, 40, 80, 160, 320, 640, 1240, 1840]
    assert lines[80] == "hear: run 1 of 1, 1% done after 80 s; about 2.2 h left"


def test_runs_count_by_their_work_and_reused_ones_not_at_all():
    clock = Clock()
    tracker = Tracker(["reused", "small", "large"], [0, 1, 19], 0, clock)
    tracker.update(0, 1)
    clock.now_s = 10
    assert tracker.due_line() == "hear: run 2 of 3, 0% done after 10 s; no estimate yet"
    tracker.update(1, 1)
    assert tracker.label() == "Run 3 of 3, about 3 min left: large"
    tracker.update(2, 1)
    clock.now_s = 100
    assert tracker.due_line() is None


def test_the_time_before_the_runs_counts_for_the_line_and_not_for_the_pace(capfd):
    clock = Clock()
    clock.now_s = 8
    tracker = Tracker([""], [1], 0, clock)
    tracker.update(0, 0.25)
    with showing(tracker):
        pass
    assert capfd.readouterr() == ("", "")
    clock.now_s = 12
    with showing(tracker):
        pass
    assert capfd.readouterr() == ("", "hear: run 1 of 1, 25% done after 12 s; about 12 s left\n")


def test_a_larger_run_is_more_work_until_it_has_finished():
    sweep = {"allreduce.size": ["16 B", "64 MiB"]}
    scenario = {"network.hosts": 2, "allreduce.payload": "none", "sweep": sweep}
    simulation = hearsim.Simulation(hearsim.load_scenario(scenario))
    small, large = simulation.work_left()
    assert 0 < 2 * small < large
    simulation.run()
    assert simulation.work_left() == [0, 0]
