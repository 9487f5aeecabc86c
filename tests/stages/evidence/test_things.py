import numpy as np
import pytest

from stages.clouds.cloud import Cloud
from stages.config.library import look_up
from stages.evidence.things import description_of, free_standing, is_thing
from stages.geometry.partition import SegmentedTile, Surface
from stages.geometry.voxels import InputSpec, voxel_tiles
from stages.model.prediction import blank_predictions
from stages.model.whole_objects import label_whole_things, with_whole_things

CAR = look_up("car").description
# West, south, length, width and height: three cars, two of them 70 cm apart, a bin, a wall, a shed.
BOXES = [(3, 3, 4.4, 1.8, 1.5), (3, 5.5, 4.2, 1.8, 1.4), (20, 20, 4.6, 1.9, 1.6)]
BOXES += [(12, 3, 1, 1, 1.2), (10, 12, 15, 1.8, 1.5), (3, 20, 4.4, 1.8, 3.5)]


@pytest.fixture(scope="module")
def street():
    """The tile of a scan from above, and each voxel's box, or -1."""
    xy = np.random.default_rng(0).uniform(0, 30, (20000, 2))
    z, boxes = 0.1 * xy[:, 0], np.full(len(xy), -1)
    for number, (west, south, *size, height) in enumerate(BOXES):
        inside = ((xy > [west, south]) & (xy < np.add([west, south], size))).all(axis=1)
        z[inside], boxes[inside] = z[inside] + height, number
    cloud = Cloud(np.column_stack([xy, z]))
    (tile,) = voxel_tiles(cloud, InputSpec(0.5, (), relief=True), 10**6)
    surface = Surface.of(tile.voxels)
    return SegmentedTile(tile.voxels, 0.5, surface.graph, surface.partition()), tile.majority(
        boxes, -1
    )


def decided(tile, is_car, novelty=2.0):
    scores = np.where(is_car[:, None], [0.2, 0.8], [0.9, 0.1])
    scores, marks = with_whole_things(scores, tile, {1: CAR}, np.full(len(is_car), novelty), 1)
    return scores.argmax(axis=1) == 1, marks


def test_specks_become_whole_things_of_the_described_size(street):
    tile, boxes = street
    is_car, marks = decided(tile, np.arange(len(boxes)) % 9 == 0)
    assert np.array_equal(is_car, np.isin(boxes, [0, 1, 2]))
    assert len(set(zip(marks[is_car], boxes[is_car], strict=True))) == len(set(marks[is_car])) == 3


def test_without_scores_a_speck_loses_its_label_and_the_first_of_equal_classes_wins(street):
    tile, boxes = street
    records, is_car = blank_predictions(len(boxes), None), np.isin(boxes, [0, 1, 2])
    is_speck = np.arange(len(boxes)) % 9 == 0
    records["label"] = is_speck
    label_whole_things(records, tile, {1: CAR, 2: CAR})
    assert np.array_equal(records["label"], np.select([is_car, is_speck], [1, -1], 0))
    assert np.array_equal(records["thing"] > 0, is_car)
    assert np.array_equal(records["confidence"] > 0.5, is_car)


def test_a_familiar_thing_keeps_its_class(street):
    tile, boxes = street
    nothing = np.zeros(len(boxes), bool)
    assert not decided(tile, nothing, novelty=-1)[0].any()


def test_clicks_measure_what_they_are_on(street):
    tile, boxes = street
    things, sizes, _ = free_standing(tile)
    sizes = sizes[things[[np.flatnonzero(boxes == n)[9] for n in (0, 2, 4, -1)]]]
    assert sizes[:2] == pytest.approx(np.array([BOXES[0][2:], BOXES[2][2:]]), abs=0.35)
    assert np.isnan(sizes[3]).all()
    assert is_thing(description_of(sizes[:2]))
    assert not description_of(sizes[1:]).has_facts
