import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stages.metrics.part_iou import error_reduction, part_ious, part_means
from tests.helpers import e3dpc, refused

TRUTH = {
    ("03001627", "chair1"): [12, 12, 13, 13, 14, 14],
    ("03001627", "chair2"): [12, 13, 14, 15, 15, 15],
    ("03797390", "mug1"): [36, 37, 37, 37, 37, 37],
}
# IoUs: chair1 1/2, 2/3, 1 and 1 for the absent arm; chair2 1, 1, 1/4, 0; mug1 0, 5/6.
SAID = {"chair1": [12, 13, 13, 13, 14, 14], "chair2": [12, 13, 14, 14, 14, 14], "mug1": [37] * 6}
CHAIRS, MUG = (1 / 2 + 2 / 3 + 2) / 4 + 2.25 / 4, 5 / 12
WORKED = {
    "miou": (4 * CHAIRS + 2 * MUG) / 10,
    "instance_miou": (CHAIRS + MUG) / 3,
    "category_miou": (CHAIRS / 2 + MUG) / 2,
}


@pytest.fixture
def score():
    root = Path("data/shapenetpart/download")
    (root / "train_test_split").mkdir(parents=True)
    (root / "synsetoffset2category.txt").write_text("Chair\t03001627\nMug\t03797390\n")
    for (synset, id_), labels in TRUTH.items():
        (root / synset).mkdir(exist_ok=True)
        np.savetxt(root / synset / f"{id_}.txt", np.column_stack([np.eye(6), labels]), "%.6f")
    for split in ("train", "val", "test"):
        listed = [f"shape_data/{synset}/{id_}" for synset, id_ in TRUTH if split == "test"]
        (root / f"train_test_split/shuffled_{split}_file_list.json").write_text(json.dumps(listed))
    Path("said").mkdir()
    for id_, labels in SAID.items():
        np.save(f"said/{id_}.npy", labels)
    return ["few-shot", "score", "said", "--dataset", "shapenetpart", "--json"]


def means(document):
    return {key: document[key] for key in WORKED}


def test_a_worked_example_in_each_form(score):
    assert means(e3dpc(*score).json) == pytest.approx(WORKED)
    for id_ in ("chair1", "chair2"):
        Path(f"said/{id_}.npy").unlink()
    Path("said/chairs").mkdir()
    Path("said/chairs/chair1.SEG").write_bytes(b"\xef\xbb\xbf1\r\n2\r\n2\r\n2\r\n3\r\n3\r\n\r\n")
    # Another category's part is the likeliest, and is passed over.
    np.save("said/chair2.npy", 0.3 * np.eye(50)[SAID["chair2"]] + 0.7 * np.eye(50)[0])
    assert means(e3dpc(*score).json) == pytest.approx(WORKED)
    assert e3dpc(*score, "--categories", " mug").json["miou"] == pytest.approx(MUG)


def test_a_wholly_wrong_prediction_scores_nothing():
    truth = np.repeat(range(30, 36), 5)
    assert part_ious(truth, np.roll(truth, 5), range(30, 36)) == [0] * 6
    assert np.mean(part_ious(truth, np.roll(truth, 5), range(50))) == pytest.approx(0.88)


def test_labels_of_another_category_are_wrong(score):
    np.save("said/mug1.npy", [0] * 6)
    assert e3dpc(*score).json["categories"]["Mug"] == 0


@given(st.lists(st.tuples(st.integers(3, 6), st.integers(2, 7)), min_size=1, max_size=30))
def test_iou_is_that_of_sets_of_points(pairs):
    expected = []
    for label in range(3, 7):
        true, said = ({n for n, pair in enumerate(pairs) if pair[side] == label} for side in (0, 1))
        expected.append(len(true & said) / len(true | said) if true | said else 1)
    assert part_ious(*np.array(pairs).T, range(3, 7)) == pytest.approx(expected)
    assert list(part_means({"a": [expected]}).values()) == pytest.approx([np.mean(expected)] * 3)


def test_error_reduction_is_relative_to_the_baselines_error():
    assert error_reduction(0.85, 0.8) == pytest.approx(0.25)
    assert error_reduction(1, 1) is None


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (None, "no prediction for 1 of the 3"),
        ([37] * 5, "for a shape of 6 points"),
        ([50] * 6, "the label 50"),
        ([36.5] * 6, "the label 36.5"),
        (np.full((6, 50), np.nan), "numbers"),
        (np.array([{}] * 6), "cannot be read"),
    ],
)
def test_a_bad_prediction_is_named(score, values, message):
    Path("said/mug1.npy").unlink() if values is None else np.save("said/mug1.npy", values)
    error = refused(*score)
    assert message in error
    assert "mug1.npy" in error


def test_two_predictions_for_a_shape_or_global_labels_in_a_seg_file_are_refused(score):
    Path("said/mug1.seg").write_text("37\n" * 6)
    assert "Keep one" in refused(*score)
    Path("said/mug1.npy").unlink()
    assert "from 1 to 2" in refused(*score)
