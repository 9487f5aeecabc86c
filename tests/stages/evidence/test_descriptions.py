import numpy as np
import pytest

from stages.clouds.cloud import Cloud
from stages.config.description import Description
from stages.evidence.descriptions import DescriptionSource
from stages.evidence.source import Observation
from stages.geometry.graph import VoxelGraph
from stages.geometry.partition import Partition, SegmentedTile
from stages.geometry.voxels import InputSpec, voxel_tiles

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
    graph = VoxelGraph.of(tile.voxels.neighbours)
    segments = SegmentedTile(tile.voxels, spec.voxel_size, graph, Partition(things, things))
    return Observation(segments, np.eye(3)[things], np.zeros(len(things)), things == PANEL)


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
    def fit(value):
        description = Description.parse({fact: value}, "test")
        source = DescriptionSource(3, description, ["floor", "ceiling", "wall"])
        return source.evidence(scene).likelihood_ratio[scene.candidates].mean()

    assert fit(right) > 0.9
    assert fit(wrong) < 0.35
