"""What SIGKILL loses on a real GPU."""

import pytest


@pytest.mark.workloads("killed")
def test_a_kill_loses_no_launch_and_at_most_a_second_of_kernel_times(runs):
    [run] = runs
    [facts], [image] = run.facts("launched"), run.images
    timed = image.timed().total()
    print(f"{facts}, timed: {timed}")
    assert image.launched().total() == facts["launched"]
    assert 0 < facts["finished_a_second_before"] <= timed <= facts["launched"]
