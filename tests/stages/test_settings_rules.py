"""What each setting may know, proved on the weights themselves."""

from pathlib import Path

import pytest
import yaml

from stages.evidence.knowledge import Knowledge
from tests.helpers import e3dpc, states, weights
from tests.leakage import all_three, deleted, recoloured, relabelled, unchanged, weights_after


@pytest.fixture
def usual_weights(_small_run):
    """The weights that some flags give on the unchanged rooms. Current stages are borrowed."""

    def under(*flags):
        e3dpc("run", "--workdir", "usual", "--from", _small_run, *flags)
        return weights(_small_run) | weights(Path("usual"))

    return under


@pytest.mark.parametrize(
    "flags",
    [
        ["--setting", "names"],
        ["--setting", "described"],
        ["--setting", "names", "--set", "calibration.method=evidential"],
    ],
)
def test_inductive_settings_learn_nothing_from_other_points(small_rooms, usual_weights, flags):
    expected = usual_weights(*flags)
    assert weights_after(all_three, small_rooms, *flags) == expected
    assert weights_after(deleted, small_rooms, *flags) == expected


def test_transductive_uses_the_pool_but_not_its_labels(small_rooms, usual_weights):
    flags = ["--setting", "transductive", "--set", "synthesis.self_training_rounds=1"]
    expected = usual_weights(*flags)
    assert weights_after(relabelled, small_rooms, *flags) == expected
    changed = weights_after(recoloured, small_rooms, *flags)
    assert changed["encoder"] == expected["encoder"]
    assert changed["classifier"] != expected["classifier"]


def test_published_uses_unseen_labels_but_not_those_points_features(small_rooms):
    expected = weights_after(unchanged, small_rooms, "--preset", "paper-method")
    assert weights_after(recoloured, small_rooms, "--preset", "paper-method") == expected
    changed = weights_after(relabelled, small_rooms, "--preset", "paper-method")
    assert changed["encoder"] == expected["encoder"]
    assert changed["decoder"] != expected["decoder"]


def test_no_weight_depends_on_the_evaluation_scenes(small_rooms, usual_weights):
    flags = ["--setting", "transductive"]
    expected = usual_weights(*flags)
    assert weights_after(all_three, small_rooms, *flags, split="val") == expected


def test_names_does_not_read_descriptions(small_rooms):
    expected = weights_after(unchanged, small_rooms, "--setting", "names")
    file = Path("unchanged/demo.yaml")
    file.write_text(file.read_text().replace("resembles: chair", "orientation: flat"))
    e3dpc("run", "--workdir", "unchanged/run", "--force")
    assert weights(Path("unchanged/run")) == expected


def test_the_pool_follows_the_word_weight(workdir, monkeypatch):
    weights, original = [], Knowledge.name_source
    monkeypatch.setattr(
        Knowledge,
        "name_source",
        lambda *given: weights.append(given[1].word_weight) or original(*given),
    )
    flags = ["--setting", "transductive", "--set", "calibration.word_weight=7"]
    e3dpc("synthesize", "--workdir", workdir, *flags)
    assert set(weights) == {7}


def test_the_library_describes_a_class_where_the_setting_allows_it(small_rooms, workdir):
    table = yaml.safe_load(small_rooms.read_text())
    del table["classes"][-2]["description"], table["classes"][-1]["description"]
    Path("bare.yaml").write_text(yaml.safe_dump(table))
    flags = ["run", "--workdir", workdir, "--dataset", "bare.yaml", "--source", small_rooms.parent]
    result = e3dpc(*flags, "--json")
    assert result.json["setting"] == "described"
    assert "places and sizes of: sofa, window" in result.err
    described = weights(workdir)
    assert "places and sizes" not in e3dpc(*flags, "--setting", "names").err
    names = weights(workdir)
    e3dpc(*flags, "--setting", "described", "--set", "library=false")
    assert described != names == weights(workdir)

    # A run of format 2 had no library, and stays current.
    stored = yaml.safe_load((workdir / "settings.yaml").read_text())
    del stored["settings"]["library"], stored["chosen"]["library"]
    for version, state in ((3, "stale"), (2, "done")):
        (workdir / "settings.yaml").write_text(yaml.safe_dump(stored | {"format_version": version}))
        assert states(workdir)["calibrate"] == state


def test_a_pool_of_mostly_other_things_teaches_nothing(small_rooms, workdir):
    table = yaml.safe_load(small_rooms.read_text())
    table["classes"][0]["ids"] = table["classes"][0]["ids"][0] + 100  # The floor joins the pool.
    Path("less.yaml").write_text(yaml.safe_dump(table))
    flags = ["run", "--workdir", workdir, "--dataset", "less.yaml", "--source", small_rooms.parent]
    e3dpc(*flags, "--setting", "described")
    expected = weights(workdir)
    assert "none is learnt" in e3dpc(*flags, "--setting", "transductive").err
    assert weights(workdir) == expected
