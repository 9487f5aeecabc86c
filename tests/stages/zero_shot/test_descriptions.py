from types import SimpleNamespace

import numpy as np
import pytest

from stages.clouds.cloud import Cloud
from stages.config.description import Description
from stages.geometry.segments import voxel_graph
from stages.geometry.voxels import InputSpec, depth_below_top, voxel_tiles
from stages.zero_shot.description_match import object_fit, part_fit, resemblance_fit

FLOOR, CEILING, PANEL = range(3)


@pytest.fixture(scope="module")
def scene():
    """A panel, 2 m long and 1 m high, that hangs upright from a 3 m ceiling."""
    rng = np.random.default_rng(0)
    corners = [([0, 0, 0], [4, 4, 0]), ([0, 0, 3], [4, 4, 3]), ([1, 2, 2], [3, 2, 3])]
    xyz = np.concatenate([rng.uniform(low, high, (9000, 3)) for low, high in corners])
    spec = InputSpec(0.1, ())
    tile = next(voxel_tiles(Cloud(xyz), spec, 10**6))
    things = tile.majority(np.repeat([FLOOR, CEILING, PANEL], 9000), -1).astype(int)
    view = SimpleNamespace(
        voxel_size=spec.voxel_size,
        voxels=tile.voxels,
        depth=depth_below_top(tile.voxels.xyz),
        graph=voxel_graph(tile.voxels.neighbours),
        best_seen=things,
        resemblance=np.eye(3)[things],
    )
    return view, things


@pytest.mark.parametrize(
    ("fact", "right", "wrong"),
    [
        ("above_floor", [1.9, None], [0, 1.2]),
        ("below_ceiling", [0, 1.1], [2, 3]),
        ("length", 2, [0, 1]),
        ("length", [1.5, None], [6, None]),
        ("width", [0, 0.2], [1, 2]),
        ("height", 1, [0, 0.3]),
        ("orientation", "upright", "flat"),
        ("touches", "Ceiling", "floor"),
        ("resembles", "wall", "floor"),
    ],
)
def test_each_fact_tells_a_right_description_from_a_wrong_one(scene, fact, right, wrong):
    view, things = scene
    names, panel = ["floor", "ceiling", "wall"], things == PANEL

    def fit(value):
        description = Description.parse({fact: value}, "test")
        likeness = resemblance_fit(view, description, things, names)
        fits = part_fit(view, description, things) * object_fit(view, description, panel, names)
        return (fits * (1 if likeness is None else likeness))[panel].mean()

    assert fit(right) > 0.9
    assert fit(wrong) < 0.35
