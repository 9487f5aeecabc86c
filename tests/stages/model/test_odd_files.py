"""Odd but sound files pass, and those that would be read wrongly are refused."""

from pathlib import Path

import numpy as np
import pytest

import e3dpc as api
from stages.clouds.cloud import Cloud
from stages.clouds.formats import read_cloud
from stages.clouds.read_options import ReadOptions
from stages.geometry.channels import color_limits, voxel_means
from stages.geometry.voxels import InputSpec, voxel_tiles
from stages.model.misfit import FitTest
from stages.model.profile import Profile
from stages.model.suitability import _float32_steps
from tests.helpers import room

MAP = np.array([400_000, 5_500_000, 0])


def box(size, sides="xyz", count=40_000):
    """Return points on both faces of a box across each of `sides`."""
    rng = np.random.default_rng(0)
    xyz = rng.random((count, 3))
    axes = rng.choice(["xyz".index(side) for side in sides], count)
    xyz[np.arange(count), axes] = rng.integers(0, 2, count)
    return xyz * size


def land(width, count=40_000):
    xyz = np.random.default_rng(0).uniform(0, [width, width, 0.02], (count, 3))
    xyz[abs(xyz[:, :2] - width / 2).max(axis=1) < width / 8, 2] += 8
    return xyz


def check(training, xyz, voxel, units=None):
    """Check a cloud against a model of `training`, whose novelty is that of the profile."""
    spec = InputSpec(voxel, ())
    known, cloud = (Cloud.from_arrays(points, {}, ReadOptions(units)) for points in (training, xyz))
    profile = Profile.of(next(voxel_tiles(known, spec, 10**6)).voxels.inputs)
    FitTest(spec, profile, lambda v: 2 - 2 * profile.overlap(Profile.of(v.inputs))).refuse_misfit(
        cloud
    )


def test_a_room_without_a_ceiling_is_not_turned_on_its_side():
    low = box([3, 5, 3])
    check(box([3, 5, 3]), low[low[:, 2] < 1.5], 0.05)


def test_clouds_above_a_tile_do_not_make_it_another_place():
    clouds = np.random.default_rng(0).uniform([0, 0, 150], [50, 50, 152], (8000, 3))
    check(land(50), np.vstack([land(50), clouds]), 0.5)


@pytest.mark.parametrize(
    ("training", "xyz", "voxel"),
    [(land(50), box([4, 5, 3]), 0.2), (box([4, 5, 3]), land(18), 0.2)],
)
def test_rooms_and_small_plots_are_other_places(training, xyz, voxel):
    with pytest.raises(api.InputError, match="another kind of place"):
        check(training, xyz, voxel, "m")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda xyz: xyz[:, [0, 2, 1]] * [1, 1, -1] / 0.3048, r"--units ft --up \+y "),
        (lambda xyz: xyz * [1, 1, 100], "--units m,cm "),
        (lambda xyz: xyz * 10, "--units dm "),
        (lambda xyz: xyz / 1000, "--units km"),
        (lambda xyz: (xyz + MAP).astype("f4") - (MAP + 0.123), r"grid of 0\.5 m"),
    ],
)
def test_rare_frames_are_refused_with_their_remedy(model, change, message):
    xyz, color, _ = room(99, density=100)
    with pytest.raises(api.InputError, match=message):
        api.load(model).predict(change(xyz), color=color.astype("u1"))


def test_rasters_and_voxels_have_not_lost_digits():
    assert _float32_steps(land(50).round() + 0.5).max() < 1e-3
    assert _float32_steps((box([4, 5, 3]) * 8).round() / 8).max() < 1e-3


def test_a_missing_height_does_not_make_degrees():
    xyz = land(50, 1000)
    xyz[0, 2] = -9999
    np.save("a.npy", xyz)
    assert len(read_cloud(Path("a.npy"))) == 1000


@pytest.mark.parametrize(
    ("change", "limits"),
    [
        (lambda c: np.where(np.arange(len(c)) % 20, c, 65535), (0, 255)),
        (lambda c: (c * 64.2).round(), (0, 16383)),
        (lambda c: c / 127.5 - 1, (-1, 1)),
        (lambda c: np.where(np.arange(len(c)) % 20, c / 255, -1), (0, 1)),
        (lambda c: c / 2.55, (0, 100)),
        (lambda c: (c / 2.3).round().clip(0, 100), (0, 100)),
        (lambda c: (c / 2.55).round(), (0, 255)),
    ],
)
def test_colour_scales(change, limits):
    assert color_limits(change(np.random.default_rng(0).integers(0, 256, 9000))) == limits


def test_a_colour_far_beyond_white_is_missing():
    colors = np.array([[0, 0, 0], [65535] * 3], "u2")
    assert voxel_means("color", colors, np.array([0, 0]), 0, 255).tolist() == [[-2, -2, -2, 1]]


@pytest.mark.parametrize("first", [3e5 + np.arange(500) / 1000, np.arange(500) * 7 % 500])
def test_a_leading_time_or_shuffled_id_is_refused(first):
    np.savetxt("a.txt", np.column_stack([first, (box([4, 5, 3], count=500) * 1000).round()]))
    with pytest.raises(api.InputError, match="point number or a time"):
        read_cloud(Path("a.txt"))


def test_a_map_sorted_by_x_is_read():
    xyz = np.sort(land(50, 500), axis=0) + MAP
    np.save("a.npy", np.column_stack([xyz, xyz[:, 2]]))
    assert np.array_equal(read_cloud(Path("a.npy")).xyz, xyz)


def test_distance_units_and_remarks_on_channels_are_read():
    header = "# Distance units: feet\nX Y Z Red[8bit] Green[8bit] Blue[8bit]\n"
    Path("a.txt").write_text(header + "10 0 0 1 2 3\n")
    cloud = read_cloud(Path("a.txt"))
    assert cloud.xyz[0, 0] == pytest.approx(3.048)
    assert cloud.channels["color"].tolist() == [[1, 2, 3]]


@pytest.mark.parametrize("through", ["f4", "f8"])
def test_a_bin_of_doubles_is_named_as_such(through):
    land(50, 500).astype(through).astype("f8").tofile("a.bin")
    with pytest.raises(api.InputError, match="float64"):
        read_cloud(Path("a.bin"))
