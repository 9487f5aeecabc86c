from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from stages.artifacts.workdir import Workdir
from stages.clouds.cloud import Cloud
from stages.config.description import Description
from stages.config.layers import Request
from stages.evidence.descriptions import DescriptionSource, fit_description
from stages.evidence.knowledge import Knowledge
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


def test_a_description_may_name_an_unseen_class(scene):
    Path("d.yaml").write_text(
        """classes:
          - {name: floor, ids: 1}
          - {name: wall, ids: 2}
          - {name: door, unseen: true, description: {resembles: wall}}
          - {name: rug, unseen: true}
          - {name: hatch, unseen: true, description: {resembles: [Door, rug]}}
        """
    )
    settings = Workdir("w", Request(overrides={"dataset": "d.yaml"})).settings
    knowledge = Knowledge.of(settings, np.eye(2)[[0, 1, 0, 0, 1]])
    assert knowledge.descriptions[2].resembles == ("wall", "floor")

    def whole(candidates):
        description = Description.parse({"orientation": "upright", "touches": "beam"}, "test")
        fit = fit_description(replace(scene, candidates=candidates), description, ["floor"])
        return fit.whole[scene.candidates].mean()

    assert whole(scene.candidates) < 0.35
    assert whole(scene.resemblance[:, FLOOR] == 0) > 0.9
