from pathlib import Path

from stages.config.reference import reference_page
from tests.helpers import e3dpc, refused


def test_flags_beat_the_config_file_which_beats_the_preset():
    Path("c.yaml").write_bytes(
        b"\xef\xbb\xbfSeed: 5\r\nEncoder:\r\n  learning_rate: 1e-3\r\n  steps: 7\r\n"
    )
    flags = ["--preset", "quick", "--config", "c.yaml", "--set", "encoder.steps=9", "--seed", 6]
    settings = e3dpc("config", "--dataset", "s3dis", "--json", *flags).json
    assert settings["seed"] == 6
    assert settings["decoder"]["steps"] == 100
    assert (settings["encoder"]["steps"], settings["encoder"]["learning_rate"]) == (9, 0.001)


def test_a_new_preset_keeps_what_the_user_chose(small_rooms):
    e3dpc("preprocess", "--dataset", small_rooms, "--preset", "quick", "--set", "encoder.steps=9")
    assert e3dpc("config", "--json").json["decoder"]["steps"] == 100
    settings = e3dpc("config", "--preset", "default", "--json").json
    assert (settings["encoder"]["steps"], settings["decoder"]["steps"]) == (9, 1500)


def test_rejecting_crops_is_for_the_published_setting_alone():
    assert "reads unseen labels" in refused(
        "config", "--dataset", "s3dis", "--preset", "paper", "--setting", "names"
    )


def test_the_manuals_page_of_settings_is_current():
    page = (Path(__file__).parents[3] / "docs/all-settings.md").read_text()
    assert page == reference_page(), "Run `make docs`."
    assert "| `decoder.steps` | `1500` | The number of optimisation steps. |" in page
