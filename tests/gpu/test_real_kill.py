"""What SIGKILL loses on a real GPU."""

import pytest

# CUPTI withholds a buffer for one unfinished kernel. On a shared GPU, that can span over a second.
BUFFER_KERNELS = 600


@pytest.mark.workloads("killed")
def test_a_kill_loses_no_launch_and_at_most_a_second_of_kernel_times(runs):
    [run] = runs
    [facts], [image] = run.facts("launched"), run.images
    timed = image.timed().total()
    print(f"{facts}, timed: {timed}")
    assert image.launched().total() == facts["launched"]
    assert 0 < facts["finished_a_second_before"] - BUFFER_KERNELS <= timed <= facts["launched"]
