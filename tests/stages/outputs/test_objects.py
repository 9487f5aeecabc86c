import numpy as np
import pytest

from stages.clouds.cloud import Cloud
from stages.outputs.objects import Grid, coverage


@pytest.mark.parametrize(
    ("voxel_size", "wests", "objects"),
    [(0.3, [0], 2), (0.3, [0, np.nan], 2), (0.3, [0, 10], 1), (0.1, [0, 10], 2)],
)
def test_height_is_ignored_only_in_a_coarse_survey_wider_than_a_room(voxel_size, wests, objects):
    floor = np.random.default_rng(0).random((2000, 3)) * [10, 10, 0] + [500_000, 0, 0]
    files = [Cloud(floor + np.array([west, 0, 0])) for west in wests]
    grid = Grid.of(voxel_size, [coverage(cloud, voxel_size) for cloud in files])
    one_over_the_other = np.array([[0, 5, 5, 0], [0, 5, 5, 6]])
    assert len(set(grid.touching(one_over_the_other))) == objects
