"""A file is checked against the model before it is labelled."""

import shutil
from pathlib import Path

import laspy
import numpy as np
import pyproj
import pytest

import e3dpc as api
from stages.clouds.cloud import Cloud
from stages.clouds.formats import read_cloud
from stages.geometry.voxels import InputSpec, voxel_tiles
from stages.model.misfit import is_suspect
from stages.storage.arrays import read_arrays
from tests.helpers import TINY, color_of, e3dpc, read_ply, room, write_las, write_room, xyz_of

MAP = np.array([400_000, 5_500_000, 0])


@pytest.fixture(scope="module")
def scan():
    xyz, color, ids = room(99, density=100)
    return xyz, color.astype("u1"), ids


def predict(model, *arguments, expect=0):
    return e3dpc("predict", *arguments, "--model", model, "--out", "out", expect=expect)


@pytest.fixture(scope="module")
def clean(model, scan, tmp_path_factory):
    """The labels and the fit of the scan in its right frame."""
    folder = tmp_path_factory.mktemp("clean")
    command = ["predict", write_room(folder / "a.ply", *scan[:2]), "--model", model, "--json"]
    (output,) = e3dpc(*command, "--out", folder / "out").json["outputs"]
    return read_ply(output["output"])["label"], output["fit"]


@pytest.mark.parametrize(
    ("change", "flags"),
    [
        (lambda xyz: xyz[:, [0, 2, 1]] * [1, 1, -1], "--up +y"),
        (lambda xyz: xyz / 0.3048, "--units ft"),
        (lambda xyz: xyz / [1, 1, 0.3048], "--units m,ft"),
    ],
)
def test_a_wrong_frame_is_refused_with_the_flag_that_mends_it(model, scan, clean, change, flags):
    (xyz, color, _), (labels, fit) = scan, clean
    write_room(Path("odd.ply"), change(xyz), color)
    assert f"much better with {flags} " in predict(model, "odd.ply", expect=2).err
    assert not Path("out").exists()

    mended = predict(model, "odd.ply", *flags.split(), "--json").json["outputs"][0]
    result = read_ply("out/odd.ply")
    assert (result["label"] == labels).mean() > 0.99
    assert np.array_equal(result["y"], change(xyz)[:, 1])
    assert mended["fit"] == pytest.approx(fit, abs=0.01)

    insisted = predict(model, "odd.ply", "--units", "m", "--up", "+z", "--json").json["outputs"][0]
    assert insisted["fit"] < fit - 0.2


def test_open_land_is_refused_by_a_model_of_rooms(model):
    rng = np.random.default_rng(0)
    xyz = rng.uniform(0, [40, 40, 0.05], (30_000, 3))
    xyz[np.abs(xyz[:, :2] - 12).max(axis=1) < 5, 2] += 6
    write_las(Path("tile.las"), xyz + MAP, crs=pyproj.CRS(25832))
    assert "another kind of place" in predict(model, "tile.las", expect=2).err


def test_a_few_voxels_are_tested_if_they_are_dense_as_a_room_is(scan):
    def tile_of(xyz):
        (tile,) = voxel_tiles(Cloud(xyz), InputSpec(0.6, ()), 10**5)
        assert 100 < len(tile.voxels) < 500
        return tile

    assert is_suspect(tile_of(scan[0]), misfit=3)
    assert not is_suspect(tile_of(scan[0]), misfit=0.5)
    assert not is_suspect(tile_of(scan[0][::10]), misfit=3)


def test_lost_digits_and_doubled_millimetres_are_refused(model, scan):
    xyz, color, _ = scan
    loaded = api.load(model)
    with pytest.raises(api.InputError, match=r"float32, and lie on a grid of 0\.5 m"):
        loaded.predict((xyz + MAP).astype("f4"), color=color)
    with pytest.raises(api.InputError, match="--units"):
        loaded.predict(np.repeat(xyz * 1000, 2, axis=0))


def test_a_crs_holds_against_one_unit_and_says_so(model):
    xyz, _, ids = room(99, density=200)  # As dense as the training rooms, to be labelled well.
    write_las(Path("feet.las"), xyz / 0.3048, crs=pyproj.CRS(2992))
    assert (
        "states its units as ft, and that holds" in predict(model, "feet.las", "--units", "m").err
    )
    assert (laspy.read("out/feet.las").label == ids).mean() > 0.6
    overruled = predict(model, "feet.las", "--units", "m,m", "--up", "z")
    assert "--units m,m holds" in overruled.err


@pytest.mark.parametrize(("flags", "name"), [([], "a.ply"), (["--laz"], "a.laz")])
def test_an_output_keeps_the_units_that_a_header_stated(model, flags, name):
    Path("a.txt").write_text("X [ft] Y [ft] Z [m]\n10 20 3\n0 0 0\n")
    predict(model, "a.txt", *flags)
    assert np.allclose(read_cloud(Path("out", name)).xyz[0], [3.048, 6.096, 3])


def test_a_model_assumes_its_datasets_units_and_axis(small_rooms, workdir):
    data = shutil.copytree(small_rooms.parent, Path("data"))
    for path in data.glob("*/*.ply"):
        points = read_ply(path)
        xyz = xyz_of(points)[:, [0, 2, 1]] * [100, 100, -100]
        write_room(path, xyz, color_of(points), points["class"])
    with (data / "demo.yaml").open("a") as file:
        file.write("units: cm\nup: +y\n")
    e3dpc("run", "--dataset", data / "demo.yaml", "--workdir", "lying", *TINY)
    e3dpc("export", "--workdir", "lying", "--out", "m.e3dpc")
    predict("m.e3dpc", data / "val")
    scored = read_arrays(Path("lying/evaluate/val/predictions/val/room_01.zarr.zip"), "")
    assert np.array_equal(read_ply("out/room_01.ply")["label"], scored["label"])


def test_withheld_and_noise_points_shape_nothing_and_are_not_scored(model, scan):
    xyz, _, ids = scan
    extra = xyz[:3000] * 0.5 + [0, 0, 0.3]
    kinds = np.resize([7, 18, 3], len(extra))
    fields = {
        "classification": np.append(np.where(ids == 7, 1, ids), kinds),
        "withheld": np.append(0 * ids, kinds == 3),
    }
    write_las(Path("noisy.las"), np.vstack([xyz, extra]), 6, **fields)
    write_las(Path("clean.las"), xyz, 6, **{name: v[: len(xyz)] for name, v in fields.items()})
    predict(model, "noisy.las", "clean.las")
    labels = laspy.read("out/noisy.las").label
    assert np.array_equal(labels[: len(xyz)], laspy.read("out/clean.las").label)
    assert set(labels[len(xyz) :]) == {-1}

    table = "label_field: classification\nclasses: [{name: wall, ids: [3]}]\n"
    Path("d.yaml").write_text(table + "splits: {train: clean.las, val: noisy.las}")
    points = e3dpc("preprocess", "--dataset", "d.yaml", "--json").json["points"]
    assert points["val"] == points["train"] == {"wall": (ids == 3).sum()}
