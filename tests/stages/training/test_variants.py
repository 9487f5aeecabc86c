import numpy as np
import pytest

from stages.clouds.cloud import Cloud
from stages.evidence.heights import height_table
from stages.geometry.ground import Ground, lowest_samples
from stages.geometry.terrain import Terrain
from stages.geometry.voxels import SPARSITY_INPUT, InputSpec
from stages.training.scenes import SeenScene
from stages.training.variants import variant_blocks


def variants(voxel_size, relief):
    """Of level ground, 60 voxels wide, with one flat roof."""
    xy = np.random.default_rng(0).uniform(0, 60, (15000, 2))
    labels = (abs(xy - 30).max(axis=1) < 10).astype(np.int16)
    scene = SeenScene(
        0, Cloud(np.column_stack([xy, 14 * labels]) * voxel_size), labels, np.arange(len(xy))
    )
    spec = InputSpec(voxel_size, (), relief=relief)
    return list(variant_blocks(scene, spec, 16, 2000, np.random.default_rng(1))), labels


def test_variants_from_afar_have_other_densities_and_relief_but_the_same_things():
    blocks, labels = variants(0.5, relief=True)
    spacings = [np.exp(np.median(block.voxels.inputs[:, SPARSITY_INPUT])) for block in blocks]
    assert max(spacings) > 2 * min(spacings)
    reliefs = [
        block.voxels.positions[block.labels == 0, 2].std()
        for block in blocks
        if (block.labels == 0).any()
    ]
    assert min(reliefs) < 0.3 < 3 < max(reliefs)
    agreeing = [labels[block.origins[:, 1]] == block.labels for block in blocks]
    assert np.concatenate(agreeing).mean() > 0.99


def test_the_floors_of_rooms_stay_level():
    for block in variants(0.06, relief=False)[0]:
        assert block.voxels.xyz[block.labels == 0, 2].std() < 0.3


def test_the_terrain_climbs_a_ramp_to_a_terrace_but_not_a_wall_to_a_roof():
    x, y = np.random.default_rng(0).uniform(0, 200, (2, 12000))
    terrace = (abs(y - 60) < 14) * np.interp(x, [0, 120], [0, 12]) * (x < 170)
    roof = 12.0 * ((abs(x - 100) < 25) & (abs(y - 150) < 25))
    xyz = np.column_stack([x, y, terrace + roof])
    ground = Ground(lowest_samples(xyz))
    heights, on_top = Terrain(ground).inputs(xyz)[0], terrace > 8
    assert np.median(ground.heights(xyz)[on_top]) > 5
    assert np.median(abs(heights[on_top])) < 0.3
    assert np.median(heights[roof > 0]) == pytest.approx(12, abs=0.3)


def test_height_favours_the_classes_that_training_found_there():
    ground, grass, roof = height_table(np.array([[5, 3, 900], [9000, 300, 4]])).T
    assert ground[1] > grass[1] > roof[1]
    assert roof[0] > 0 > max(ground[0], grass[0])
    assert not height_table(np.zeros((2, 3), int)).any()
