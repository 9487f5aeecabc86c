import numpy as np
import pytest

import e3dpc
from stages.clouds.cloud import Cloud
from stages.model.taught_model import TaughtModel
from tests.helpers import room

XYZ, COLOR, _ = room(4, density=300)


def mean_traits(xyz):
    cloud = Cloud(xyz, {"color": COLOR})
    (tile,) = TaughtModel.of(e3dpc.untrained()._model).suited_to(cloud).prepare(cloud)
    return tile.pieces.traits[tile.piece_of_row].mean(axis=0)


def test_the_traits_that_stored_models_rely_on_keep_their_meaning():
    means = mean_traits(XYZ)
    assert len(means) == 178
    sums = np.add.reduceat(means, range(0, len(means), 12))
    assert sums == pytest.approx(
        [205, 11, 178, 214, 2, 225, 11, 182, 384, 898, 812, 228, 353, 536, 511], abs=12
    )


def test_traits_do_not_change_when_a_scan_is_moved_and_hardly_when_it_is_turned():
    means = mean_traits(XYZ)
    assert mean_traits(XYZ + np.array([770_000, 6_277_000, 300])) == pytest.approx(means, abs=0.3)
    assert np.median(abs(mean_traits(XYZ[:, [1, 0, 2]] * [-1, 1, 1]) - means)) < 0.5
