"""Running the real command, and making small files for it."""

import io
import json
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest import mock

import laspy
import numpy as np
from plyfile import PlyData, PlyElement

from e3dpc_cli.main import main
from stages.config.layers import read_table
from stages.datasets.rooms import furnished_room

STAGES = [
    "preprocess",
    "train-encoder",
    "train-decoder",
    "synthesize",
    "train-classifier",
    "calibrate",
    "evaluate",
]
DEMO_IDS = {entry.name: entry.ids[0] for entry in read_table("demo").classes}


def sets(*assignments):
    return [word for assignment in assignments for word in ("--set", assignment)]


TINY = sets(
    "encoder={steps: 4, points_per_step: 1024, widths: [24, 24, 24], depths: [1, 1, 1]}",
    "encoder.bank_per_class=100",
    "decoder={steps: 5, points_per_class: 32}",
    "synthesis={per_class: 100, self_training_rounds: 0}",
    "classifier.steps=20",
    "calibration.steps=20",
)
TINY_SHAPES = sets(
    "embedding={voxels: 60, widths: [24, 24], depths: [1, 1], feature_size: 24}",
    "pretrain={steps: 4, shapes_per_step: 4}",
    "finetune={steps: 4, shapes_per_step: 12}",
    "self_training.steps=3",
)


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def e3dpc(*arguments, expect=0):
    """The command's own entry point, in this process, which saves importing torch each time."""
    out, err, code = io.StringIO(), io.StringIO(), 0
    argv = ["e3dpc", *map(str, arguments)]
    with mock.patch.object(sys, "argv", argv), redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as stop:
            code = stop.code or 0
    assert code == expect, err.getvalue()
    return Result(code, out.getvalue(), err.getvalue())


def refused(*arguments):
    return e3dpc(*arguments, expect=2).err


def spawn(*arguments, prelude=""):
    script = f"{prelude}\nfrom e3dpc_cli.main import main\nmain()"
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def states(workdir, *flags):
    stages = e3dpc("status", "--workdir", workdir, "--json", *flags).json["stages"]
    return {stage: entry["state"] for stage, entry in stages.items()}


def weights(workdir):
    return {path.parent.name: path.read_bytes() for path in workdir.glob("[!.v]*/*.safetensors")}


def fingerprints(workdir):
    """Of each artifact's whole content."""
    paths = {path.parent.relative_to(workdir): path for path in workdir.rglob("manifest.json")}
    return {str(name): json.loads(path.read_text())["fingerprint"] for name, path in paths.items()}


def room(seed, density=25):
    return furnished_room(np.random.default_rng(seed), DEMO_IDS, density)


def painted(ids):
    """Return a colour for each id of the demo's, such that no two differ in brightness alone."""
    shares = [(r, g, 3 - r - g) for r in range(4) for g in range(4 - r)]
    return 30 + 70 * np.array(shares)[np.asarray(ids, int) % len(shares)]


def write_ply(path, text=False, **fields):
    path.parent.mkdir(parents=True, exist_ok=True)
    vertices = np.rec.fromarrays(list(fields.values()), names=list(fields))
    PlyData([PlyElement.describe(vertices, "vertex")], text=text).write(path)
    return path


def write_room(path, xyz, color, ids=None, **more):
    fields = dict(zip("xyz", xyz.T, strict=True))
    fields |= dict(zip(("red", "green", "blue"), color.T.astype("u1"), strict=True))
    return write_ply(path, **fields, **({} if ids is None else {"class": ids.astype("i4")}), **more)


def read_ply(path):
    """Reads through a memory map, without which plyfile parses row by row."""
    return np.array(PlyData.read(path)["vertex"].data)


def xyz_of(vertices):
    return np.column_stack([vertices[axis] for axis in "xyz"]).astype(float)


def color_of(vertices):
    return np.column_stack([vertices[part] for part in ("red", "green", "blue")])


def write_las(path, xyz, point_format=3, crs=None, **fields):
    header = laspy.LasHeader(
        point_format=point_format, version="1.4" if point_format > 5 else "1.2"
    )
    header.offsets, header.scales = np.floor(xyz.min(axis=0)), [0.001] * 3
    if crs:
        header.add_crs(crs)
    for name in fields.keys() - set(header.point_format.dimension_names):
        header.add_extra_dim(laspy.ExtraBytesParams(name, fields[name].dtype))
    las = laspy.LasData(header)
    las.x, las.y, las.z = xyz.T
    for name, values in fields.items():
        las[name] = values
    path.parent.mkdir(parents=True, exist_ok=True)
    las.write(path)
    return path


def write_s3dis(root, areas=(1, 2, 5)):
    names = {7: "bookcase", 8: "clutter"} | {id_: name for name, id_ in DEMO_IDS.items()}
    for area in areas:
        xyz, color, ids = room(area)
        folder = root / f"Area_{area}" / "office_1" / "Annotations"
        folder.mkdir(parents=True)
        for id_ in np.unique(ids):
            rows = np.column_stack([xyz, color])[ids == id_]
            np.savetxt(folder / f"{names[id_]}_1.txt", rows, fmt="%.3f %.3f %.3f %d %d %d")
    return root


def write_scannet(root):
    nyu40 = np.array([0, 2, 22, 1, 8, 7, 5, 10, 39, 6, 9])
    for number, split in enumerate(("train", "val", "test")):
        scan = f"scene{number:04}_00"
        folder = root / ("scans_test" if split == "test" else "scans") / scan
        xyz, color, ids = room(number)
        write_room(folder / f"{scan}_vh_clean_2.ply", xyz, color)
        if split != "test":
            path = folder / f"{scan}_vh_clean_2.labels.ply"
            write_room(path, xyz, 0 * color, label=nyu40[ids].astype("u2"))
        (root / f"scannetv2_{split}.txt").write_text(f"{scan}\n")
    return root


def write_kitti(root):
    raw = np.array([0, 40, 0, 50, 51, 252, 30, 70, 99, 258, 81])
    for sequence in (0, 8, 11):
        folder = root / "dataset" / "sequences" / f"{sequence:02}"
        xyz, color, ids = room(sequence)
        (folder / "velodyne").mkdir(parents=True)
        np.column_stack([xyz, color[:, 0] / 255]).astype("f4").tofile(
            folder / "velodyne/000000.bin"
        )
        if sequence < 11:
            (folder / "labels").mkdir()
            (raw[ids] + (7 << 16)).astype("u4").tofile(folder / "labels/000000.label")
    return root
