from pathlib import Path

import numpy as np
from pye57 import E57, libe57

from stages.clouds.formats import open_cloud, read_cloud

POINTS = {"cartesianX": [1.0, 0], "cartesianY": [0.0, 2], "cartesianZ": [0.0, 0]}
PARTS = ("colorRed", "colorGreen", "colorBlue")


def structure(image, children):
    node = libe57.StructureNode(image)
    for name, value in children.items():
        is_nested = isinstance(value, dict)
        node.set(name, structure(image, value) if is_nested else libe57.FloatNode(image, value))
    return node


def write_e57(*scans):
    """Each scan is its fields, and the other children of its header."""
    with E57("a.e57", mode="w") as file:
        image = file.image_file
        for prefix in ("nor", "own"):
            image.extensionsAdd(prefix, f"urn:test:{prefix}")
        for fields, header in scans:
            scan, prototype = structure(image, header), libe57.StructureNode(image)
            for name, values in fields.items():
                is_whole = isinstance(values[0], int)
                node = libe57.IntegerNode(image, 0, 0, 65535) if is_whole else None
                prototype.set(name, node or libe57.FloatNode(image, 0.0))
            points = libe57.CompressedVectorNode(image, prototype, libe57.VectorNode(image, True))
            scan.set("points", points)
            file.data3d.append(scan)
            arrays = {name: np.array(values, float) for name, values in fields.items()}
            buffers = libe57.VectorSourceDestBuffer()
            for name, values in arrays.items():
                buffers.append(libe57.SourceDestBuffer(image, name, values, 2, True, True))
            writer = points.writer(buffers)
            writer.write(2)
            writer.close()
    return Path("a.e57")


def limits(kind, parts, low, high):
    ends = {"Minimum": float(low), "Maximum": float(high)}
    return {f"{kind}Limits": {part + end: ends[end] for part in parts for end in ends}}


def test_a_pose_is_read_by_the_names_of_its_parts():
    quarter_turn = {"x": 0.0, "y": 0.0, "z": 0.5**0.5, "w": 0.5**0.5}
    pose = {"translation": {"z": 3.0, "y": 20.0, "x": 10.0}, "rotation": quarter_turn}
    path = write_e57((POINTS, {"pose": pose}), (POINTS, {"pose": {"translation": {"y": 1.0}}}))
    assert np.allclose(read_cloud(path).xyz, [[10, 21, 3], [8, 20, 3], [1, 1, 0], [0, 3, 0]])


def test_scans_with_different_limits_come_to_one_scale():
    scans = [
        (
            POINTS | {part: [full // 5, full] for part in PARTS} | {"intensity": [low, high]},
            limits("color", PARTS, 0, full) | limits("intensity", ["intensity"], low, high),
        )
        for full, low, high in ((255, -0.5, 0.5), (4095, 0.0, 2000.0))
    ]
    channels = read_cloud(write_e57(*scans)).channels
    assert np.allclose(channels["color"].T, [0.2, 1, 0.2, 1])
    assert np.allclose(channels["intensity"].T, [0, 2000, 0, 2000])


def test_invalid_and_absent_colour_and_intensity_are_nan():
    values = {part: [10, 20] for part in (*PARTS, "intensity")}
    flags = {"isColorInvalid": [1, 0], "isIntensityInvalid": [0, 1]}
    channels = read_cloud(write_e57((POINTS | values | flags, {}), (POINTS, {}))).channels
    assert np.allclose(channels["color"].T, [np.nan, 20, np.nan, np.nan], equal_nan=True)
    assert np.allclose(channels["intensity"].T, [10, np.nan, np.nan, np.nan], equal_nan=True)


def test_the_fields_of_extensions_get_names_that_outputs_allow():
    normals = {f"nor:normal{axis}": [0.6, 0.8] for axis in "XYZ"}
    fields = open_cloud(write_e57((POINTS | normals | {"own:echo": [1, 2]}, {}))).fields()
    assert list(fields) == ["x", "y", "z", "nx", "ny", "nz", "own_echo", "scan"]
    assert fields["nz"].tolist() == [0.6, 0.8]
