"""Heights on scans as they really come."""

import numpy as np
import pytest

from stages.clouds.cloud import Cloud
from stages.geometry.channels import channel_ranges, voxel_means
from stages.geometry.voxels import InputSpec, voxel_tiles
from tests.helpers import room

UP = np.array([0, 0, 1.0])


def inputs_of(xyz, voxel_size, budget=10**6):
    """Each point's height in metres, and its geometric inputs."""
    heights, inputs = np.full(len(xyz), np.nan), np.empty((len(xyz), 11))
    for tile in voxel_tiles(Cloud(xyz), InputSpec(voxel_size, ()), budget):
        heights[tile.rows] = tile.voxels.xyz[tile.voxel_of_row, 2] * voxel_size
        inputs[tile.rows] = tile.voxels.inputs[tile.voxel_of_row]
    return heights, inputs


@pytest.fixture(scope="module")
def office():
    return room(5, density=300)[0]


def scattered(xyz, count, bottom, top):
    low, high = np.quantile(xyz[:, :2], [0.2, 0.8], axis=0)
    return np.random.default_rng(0).uniform([*low, bottom], [*high, top], (count, 3))


ROOM_DAMAGES = {
    "noise under the floor": lambda xyz: scattered(xyz, 100, -2, -0.04),
    "a mirror image": lambda xyz: xyz[(xyz[:, 2] > 0.15) & (xyz[:, 2] < 1.2)] * [1, 1, -1],
    "a faint image of all of it": lambda xyz: xyz[xyz[:, 2] > 0.15][::4] * [1, 1, -1],
    "dense noise over the ceiling": lambda xyz: scattered(xyz, 300, 3.3, 5),
    "a street one step down": lambda xyz: np.random.default_rng(0).uniform(
        [xyz[:, 0].max() + 0.5, -5, -1], [xyz[:, 0].max() + 10, 10, -1], (30_000, 3)
    ),
    "noise over the ceiling": lambda xyz: scattered(xyz, 20, 3.5, 5),
    "a sparse street": lambda xyz: scattered(xyz, 100, -6, -6) + np.array([7, 0, 0]),
    "a dense street": lambda xyz: scattered(xyz, 9000, -6, -6) + np.array([7, 0, 0]),
    "a storey above": lambda xyz: xyz + (xyz[:, 2].max() + 0.25) * UP,
    "two storeys below": lambda xyz: np.vstack([xyz - n * 3.3 * UP for n in (1, 2)]),
}


@pytest.mark.parametrize("damage", ROOM_DAMAGES)
def test_a_room_keeps_its_inputs(office, damage):
    damaged = np.vstack([office, ROOM_DAMAGES[damage](office)])
    heights, inputs = inputs_of(damaged, 0.1)
    assert np.isfinite(heights).all()
    assert np.abs(heights[: len(office)] - office[:, 2]).max() < 0.1
    assert np.abs(inputs[: len(office)] - inputs_of(office, 0.1)[1]).mean() < 1e-3


@pytest.mark.parametrize("gap", [0.1, 0.25, 0.6, 1.0])
def test_equal_storeys_are_parted_whatever_lies_between(office, gap):
    stacked = np.vstack([office + n * (office[:, 2].max() + gap) * UP for n in range(4)])
    errors = np.abs(inputs_of(stacked, 0.06)[0] - np.tile(office[:, 2], 4))
    assert (errors < 0.1).mean() > 0.99


def test_storeys_without_ceilings_are_parted_in_any_tiling(office):
    walls = office[office[:, 2] < 2.3]
    heights = inputs_of(np.vstack([walls, walls + 2.6 * UP]), 0.1, budget=3000)[0]
    assert np.abs(heights - np.tile(walls[:, 2], 2)).max() < 0.1


def terrain(relief):
    """Land with a house, and each point's true height."""
    xy = np.random.default_rng(0).uniform(0, 80, (40_000, 2))
    above = 6.0 * (np.abs(xy - 15).max(axis=1) < 6)
    return np.column_stack([xy, relief(*xy.T) + above]), above


@pytest.mark.parametrize(("bottom", "top"), [(-30, -1), (-20, -20), (15, 25), (100, 101)])
def test_a_tile_keeps_its_heights_under_noise(bottom, top):
    xyz, above = terrain(lambda x, y: 0 * x)
    heights, inputs = inputs_of(np.vstack([xyz, scattered(xyz, 80, bottom, top)]), 0.5)
    assert np.abs(heights[: len(xyz)] - above).max() < 0.3
    assert np.abs(inputs[: len(xyz), :5] - inputs_of(xyz, 0.5)[1][:, :5]).mean() < 0.01


@pytest.mark.parametrize(("count", "bottom"), [(600, -3), (5000, -30)])
def test_noise_that_hangs_together_is_no_ground(count, bottom):
    xyz, above = terrain(lambda x, y: 0 * x)
    heights = inputs_of(np.vstack([xyz, scattered(xyz, count, bottom, 0)]), 0.5)[0]
    assert np.quantile(np.abs(heights[: len(xyz)] - above), 0.99) < 0.5


@pytest.mark.parametrize(
    "relief",
    [
        lambda x, y: 0.9 * x,
        lambda x, y: 8 * np.clip((x - 40) / 10, 0, 1),
        lambda x, y: 0.6 * np.abs(x - 50),
    ],
    ids=["slope", "bank", "valley"],
)
def test_the_ground_follows_steep_land(relief):
    xyz, above = terrain(relief)
    assert np.quantile(np.abs(inputs_of(xyz, 0.5)[0] - above), 0.93) < 0.6


def test_sparse_ground_under_a_canopy_is_no_noise():
    rng = np.random.default_rng(0)
    crowns = rng.uniform([0, 0, 12], [60, 60, 25], (8000, 3))
    ground = rng.uniform(0, [60, 60, 0], (250, 3))
    assert np.median(np.abs(inputs_of(np.vstack([ground, crowns]), 0.5)[0][:250])) < 0.3


@pytest.mark.parametrize(
    ("full", "odd"), [(1, 1.01), (255, 256), (255, 6e4), (4095, 0), (65535, 0)]
)
def test_one_value_does_not_change_the_scale_of_colour(full, odd):
    color = np.random.default_rng(0).uniform(0.1, 0.8, (500, 3)) * full
    color[0] = odd
    assert channel_ranges(Cloud(color, {"color": color}))["color"] == (0, full)


@pytest.mark.parametrize("odd", [-9999, 1e30, np.inf, np.nan])
def test_one_value_does_not_change_the_scale_of_intensity(odd):
    values = np.append(odd, np.arange(1, 200))[:, None]
    assert channel_ranges(Cloud(np.zeros((200, 3)), {"intensity": values}))["intensity"] == (0, 100)


def test_a_missing_colour_is_left_out_of_its_voxel():
    color = np.array([[1, 1, 1], [np.nan] * 3, [np.nan] * 3])
    assert voxel_means("color", color, np.array([0, 0, 1]), 0, 1).tolist() == [
        [2, 2, 2, 1],
        [0] * 4,
    ]
