"""Cameras, the z-buffer, and the way from a picture's tokens back to regions."""

import numpy as np
import pytest
import torch

from stages.clouds.cloud import Cloud
from stages.geometry.partition import Surface
from stages.geometry.voxels import InputSpec, voxel_tiles
from stages.vision.looking import token_weights
from stages.vision.places import recognise
from stages.vision.rendering import FIELD_OF_VIEW, Camera, Splats, ZBuffer
from stages.vision.viewpoints import choose_cameras
from tests.helpers import room

ALONG_X = Camera(np.zeros(3), yaw=0, pitch=0, nearest=5, farthest=100)


def square(x, half, color):
    y, z = np.mgrid[-half:half:0.5, -half:half:0.5].reshape(2, -1)
    return np.column_stack([np.full_like(y, x), y, z, np.tile(color, (len(y), 1))])


def test_left_is_left_and_up_is_up():
    edge = 10 * np.tan(FIELD_OF_VIEW / 2)
    xyz = np.array(
        [[10, 0.55 * edge, 0.95 * edge], [-10, 0, 0], [10, 1.1 * edge, 0], [4, 0, 0], [101, 0, 0]]
    )
    rows, pixels, depths = ALONG_X.project(xyz, 20)
    assert (rows.tolist(), divmod(pixels[0], 20), depths[0]) == ([0], (0, 4), 10)


def test_near_things_hide_far_ones_and_the_nearest_are_cut_away():
    points = np.vstack(
        [square(3, 2, [0, 1, 0]), square(20, 4, [1, 0, 0]), square(40, 30, [0, 0, 1])]
    )
    seen = ZBuffer(Splats(points[:, :3], np.full(len(points), 0.5), points[:, 3:]), ALONG_X, 64)
    assert seen.image()[32, 32] == pytest.approx([1, 0, 0], abs=0.1)
    assert seen.image()[5, 5] == pytest.approx([0, 0, 1], abs=0.1)
    assert points[seen.rows[[32, 5], [32, 5]], 0].tolist() == [20, 40]


def test_regions_get_the_bilinear_upsampling_of_the_tokens():
    rng = np.random.default_rng(0)
    regions, tokens = rng.integers(-1, 3, (32, 32)), rng.normal(size=(4, 4))
    pixels = torch.nn.functional.interpolate(torch.tensor(tokens)[None, None], 32, mode="bilinear")
    expected = [pixels[0, 0].numpy()[regions == region].sum() for region in range(3)]
    assert token_weights(regions, 3, 4) @ tokens.ravel() == pytest.approx(expected, abs=1e-3)


def test_a_rooms_cameras_see_most_of_it():
    xyz = room(0, density=280)[0] / 0.06
    splats, seen = Splats(xyz, np.ones(len(xyz)), xyz), set()
    cells = np.unique(xyz // 6, axis=0, return_inverse=True)[1]
    for camera in choose_cameras(xyz, np.ones(len(xyz)), "indoor"):
        rows = ZBuffer(splats, camera, 112).rows
        seen.update(cells[rows[rows >= 0]].tolist())
    assert len(seen) > 0.75 * cells.max()


def test_places_are_told_apart():
    xyz, rng = room(0, density=600)[0], np.random.default_rng(0)
    hall = np.vstack([xyz + np.array([n * np.ptp(xyz[:, 0]), 0, 0]) for n in range(5)])
    street, land = (rng.uniform(0, [size, 20, 0.05], (200_000, 3)) for size in (40, 2000))
    places = [recognise(Cloud(points))[0] for points in (xyz, xyz[::30], hall, street, land)]
    assert places == ["indoor", "indoor", "indoor", "street", "aerial"]


def test_a_board_is_cut_from_its_wall_by_its_tint_and_a_shadow_is_not():
    x, z = np.mgrid[0:4:0.04, 0:2.5:0.04].reshape(2, -1)
    is_board, is_shaded = (abs(x - 1) < 0.5) & (abs(z - 1.5) < 0.4), x > 3
    color = np.where(is_board[:, None], [200, 205, 220], [210, 205, 190]) - 12 * is_shaded[:, None]
    cloud, spec = (
        Cloud(np.column_stack([x, 0 * x, z]), {"color": color}),
        InputSpec(0.06, ("color",)),
    )
    (tile,) = voxel_tiles(cloud, spec, 10**5)
    voxels, whole = tile.voxels, np.zeros(len(tile.voxels), int)
    regions = Surface.of(voxels).split_by_tint(whole, voxels.xyz, voxels.inputs[:, -4:-1])
    of_points = regions[tile.voxel_of_row]
    is_wall = of_points == np.bincount(of_points).argmax()
    assert (is_wall == ~is_board[tile.rows]).mean() > 0.97
