import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stages.clouds.cloud import Cloud
from stages.geometry.channels import channel_ranges, normalise
from stages.geometry.graph import VoxelGraph
from stages.geometry.grid import group_by_cell
from stages.geometry.ground import Ground, lowest_samples
from stages.geometry.input_spec import infer_input_spec
from stages.geometry.neighbours import nearest
from stages.geometry.principal_axes import principal_axes
from stages.geometry.segments import Borders, segment
from stages.geometry.voxels import InputSpec, voxel_tiles
from stages.geometry.windows import Columns, Spheres

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.integers(1, 400), st.integers(20, 500), st.sampled_from([0.01, 30, 1e5]))
def test_every_finite_point_belongs_to_exactly_one_tile(seed, count, budget, extent):
    rng = np.random.default_rng(seed)
    xyz = rng.uniform(0, extent, (count if extent < 1e5 else count // 40 + 1, 3))
    xyz[rng.random(len(xyz)) < 0.1, 1] = np.nan
    tiles = list(voxel_tiles(Cloud(xyz), InputSpec(0.3, ()), budget))
    assert sorted(row for tile in tiles for row in tile.rows) == list(
        np.flatnonzero(np.isfinite(xyz[:, 1]))
    )
    assert all(np.isfinite(tile.voxels.inputs).all() for tile in tiles)


def test_tiles_keep_to_their_budget_and_agree_on_their_inputs():
    xyz = np.random.default_rng(0).uniform(0, [300, 60, 3], (15000, 3))

    def inputs(budget):
        result = np.empty((len(xyz), 11))
        for tile in voxel_tiles(Cloud(xyz), InputSpec(1, ()), budget):
            assert len(set(tile.voxel_of_row)) <= budget
            result[tile.rows] = tile.voxels.inputs[tile.voxel_of_row]
        return result

    assert np.allclose(inputs(3000), inputs(10**6), atol=1e-3)


@given(seeds, st.floats(-0.3, 0.3))
def test_the_ground_follows_a_slope_and_passes_under_a_roof(seed, slope):
    xy = np.random.default_rng(seed).uniform(0, 200, (20000, 2))
    height = 15.0 * (np.abs(xy - 100).max(axis=1) < 20)
    xyz = np.column_stack([xy, height + slope * xy[:, 0] + np.sin(xy[:, 1] / 40)])
    assert np.abs(Ground(lowest_samples(xyz)).heights(xyz) - height).max() < 1


@given(seeds, st.integers(1, 300), st.integers(1, 20), st.sampled_from([2, 3]), st.booleans())
def test_nearest_matches_brute_force(seed, count, k, axes, on_a_grid):
    rng = np.random.default_rng(seed)
    points, queries = rng.random((count, axes)) ** 3 * 6, rng.random((count // 2 + 1, axes)) * 6
    points = 1e6 + (points.round() if on_a_grid else points)
    for asked in (points, queries + 1e6):
        distances = np.linalg.norm(asked[:, None] - points, axis=2)
        rows, expected = nearest(points, asked, k), np.sort(distances, axis=1)
        assert np.allclose(
            np.take_along_axis(distances, rows, 1), expected[:, np.arange(k).clip(max=count - 1)]
        )
        assert all(len(set(own)) == min(k, count) for own in rows)
        within = (nearest(points, asked, k, radius=1.2) < count).sum(axis=1)
        assert np.array_equal(within, (distances < 1.2).sum(axis=1).clip(max=k))


@given(seeds, st.sampled_from([3, 40, 1e4]))
def test_cells_are_numbered_in_order(seed, extent):
    points = np.random.default_rng(seed).uniform(-extent, extent, (2000, 3))
    assert np.array_equal(
        group_by_cell(points, 1.5), np.unique(points // 1.5, axis=0, return_inverse=True)[1]
    )


def test_segments_stop_at_edges_and_ignore_noise():
    rng = np.random.default_rng(0)
    xyz = np.array([(x, y, 0.0) for x in range(60) for y in range(20)])
    truth = (xyz[:, 0] // 20).astype(int)
    traits = (truth[:, None] % 2 + rng.normal(0, 0.05, (len(xyz), 2))).astype("f4")
    borders = Borders.of(VoxelGraph.of(nearest(xyz, xyz, 8)).links)
    found = segment(traits, np.ones(len(xyz)), borders, 0.15)[0]
    assert len(set(found)) == len(set(zip(found, truth, strict=True))) == 3


@pytest.mark.parametrize("scale", [1 / 255, 1, 257])
def test_colour_means_the_same_in_every_range(scale):
    color = np.array([[0, 51, 255]]) * scale
    ranges = channel_ranges(
        Cloud(np.zeros((1, 3)), {"color": color, "intensity": np.zeros((1, 1))})
    )
    assert list(ranges) == ["color"]
    assert np.allclose(normalise("color", color, *ranges["color"]), [-2, -1.2, 2])


@pytest.mark.parametrize(("side", "voxel_size"), [(3, 0.06), (100, 0.8)])
def test_the_voxel_size_follows_the_density_down_to_a_floor(side, voxel_size):
    xyz = np.random.default_rng(0).uniform(0, [side, side, 0], (50000, 3))
    assert infer_input_spec([Cloud(xyz)]).voxel_size == voxel_size


@pytest.mark.parametrize("windows", [Columns(8, 4000, False, 8, 4), Spheres(16, 4000, 0)])
def test_test_windows_leave_no_point_out(windows):
    xyz = np.random.default_rng(0).uniform(0, [40, 30, 5], (2000, 3))
    assert (
        len(np.unique(np.concatenate(list(windows.cover(xyz, np.random.default_rng(0)))))) == 2000
    )


@given(st.integers(0, 2**32), st.sampled_from([(1, 2, 3), (0, 1, 2), (0.01, 1, 30)]))
def test_principal_axes_are_lapacks(seed, scales):
    rng = np.random.default_rng(seed)
    xyz = (rng.normal(size=(40, 3)) * scales) @ np.linalg.qr(rng.normal(size=(3, 3)))[0] + 50
    neighbours = rng.permuted(np.tile(np.arange(40), (9, 1)), axis=1)[:, :16]
    spreads, axes = principal_axes(xyz, neighbours)
    variances, vectors = np.linalg.eigh([np.cov(xyz[rows].T, bias=True) for rows in neighbours])
    assert np.allclose(spreads, np.sqrt(variances.clip(1e-6)), atol=1e-4)
    assert np.allclose(np.abs((axes * vectors[:, :, [0, 2]]).sum(axis=1)), 1, atol=1e-3)


def test_a_line_or_a_lone_point_has_no_normal():
    xyz = np.outer(np.arange(5), [1, 2, 3]).astype("f4")
    spreads, axes = principal_axes(xyz, np.array([[0, 1, 2, 3], [4, 4, 4, 4]]))
    assert np.isfinite(spreads).all()
    assert np.abs(axes[:, :, 0]).max() < 0.1
    assert np.allclose(np.abs(axes[0, :, 1]), xyz[1] / np.linalg.norm(xyz[1]))
