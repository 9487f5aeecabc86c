"""Where training crops are drawn."""

import numpy as np
import pytest

from stages.clouds.cloud import Cloud
from stages.config.sections import EncoderSettings
from stages.encoders.catalog import ENCODERS, input_spec, make_encoder
from stages.storage.journal import Journal
from stages.training.blocks import BlockStore, scene_blocks, store_blocks
from stages.training.crops import draw_crops
from stages.training.scenes import SeenScene
from tests.helpers import room


@pytest.mark.parametrize("name", ENCODERS)
def test_a_few_stray_points_get_few_crops(name, tmp_path):
    rng, inside = np.random.default_rng(0), room(0, density=60)[0]
    xyz = np.concatenate([inside, rng.normal([2, 2, -30], 0.2, (8, 3))])
    scene = SeenScene(0, Cloud(xyz), np.zeros(len(xyz), int), np.arange(len(xyz)))
    options = EncoderSettings(name=name, points_per_step=256, crops_per_step=1)
    spec, journal = input_spec(options, 0.1, ()), Journal(tmp_path, "blocks")
    store_blocks(journal, 0, scene_blocks(scene, spec), 1)
    blocks = BlockStore(journal)
    assert blocks.counts.min() <= 8 < blocks.counts.max()

    crops = draw_crops(blocks, make_encoder(options, spec), 40, rng)
    assert sum((crop.origins[:, 1] >= len(inside)).all() for crop in crops) <= 1
