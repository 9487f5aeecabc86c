import numpy as np

from stages.clouds.cloud import Cloud
from stages.geometry.graph import VoxelGraph
from stages.geometry.partition import Surface
from stages.geometry.voxels import InputSpec, voxel_tiles


def voxels_of(xyz, color=None):
    channels = {} if color is None else {"color": color}
    return next(voxel_tiles(Cloud(xyz, channels), InputSpec(1, tuple(channels)), 10**6))


def sheet(width, depth):
    return np.array([(x, y, 0.0) for x in range(width) for y in range(depth)])


def regions_by_point(tile, features=None):
    partition = Surface.of(tile.voxels).partition(features)
    assert len(set(zip(partition.patches, partition.regions, strict=True))) == len(
        set(partition.patches)
    )
    return partition.regions[tile.voxel_of_row]


def test_without_features_a_floor_and_a_wall_are_a_region_each():
    floor, wall = sheet(30, 30), sheet(30, 20)[:, [0, 2, 1]] + [0, 30, 0]
    regions = regions_by_point(voxels_of(np.concatenate([floor, wall])))
    on_floor, on_wall = regions[:900][floor[:, 1] < 27], regions[900:][wall[:, 2] > 3]
    assert len(set(on_floor)) == len(set(on_wall)) == 1
    assert on_floor[0] != on_wall[0]


def test_colour_or_features_divide_a_plain_floor():
    floor = sheet(40, 20)
    left, plain = floor[:, 0] < 20, voxels_of(floor)
    features = np.eye(2, dtype="f4")[plain.majority(left.astype(int), -1)]
    painted = voxels_of(floor, np.where(left[:, None], [200, 30, 30], [30, 30, 200]))
    assert set(regions_by_point(plain)) == {0}
    for regions in (regions_by_point(plain, features), regions_by_point(painted)):
        assert np.array_equal(regions == regions[0], left)
        assert len(set(regions)) == 2


def test_diffusion_is_a_random_walk():
    # A path of three voxels, whose first link is counted from both of its ends.
    graph = VoxelGraph.of(np.array([[0, 1], [1, 0], [2, 1]], "i4"))
    walk = np.array([[0, 1, 0], [2 / 3, 0, 1 / 3], [0, 1, 0]])
    values = np.array([3.0, 6, 12])
    assert np.allclose(graph.diffuse(values, 3), walk @ walk @ walk @ values)
