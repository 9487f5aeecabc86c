"""`predict --classes`: labelling from names alone."""

from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.numpy import load_file

import e3dpc as api
from stages.clouds.cloud import Cloud
from stages.config.class_list import read_classes
from stages.config.library import library, look_up
from stages.config.sections import InferenceSettings
from stages.model.card import ModelCard
from stages.model.sight_model import SightModel
from stages.vision.siglip import DEFAULT_VISION_MODEL, SHIPPED_FILE, VisionModel
from tests.helpers import DEMO_IDS, e3dpc, read_ply, refused, room, write_room


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A SigLIP model with random weights."""
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast, SiglipConfig, SiglipModel

    folder = tmp_path_factory.mktemp("siglip")
    size = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    text = size | {"vocab_size": 8, "max_position_embeddings": 8, "projection_size": 16}
    torch.manual_seed(0)
    config = SiglipConfig(text_config=text, vision_config=size | {"image_size": 64})
    SiglipModel(config).save_pretrained(folder)
    tokenizer = Tokenizer(models.WordLevel({"<pad>": 0, "?": 1, "floor": 2, "wall": 3}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>").save_pretrained(folder)
    return folder


class SeesRed:
    """Stands in for a vision model. It takes what is red for a table, and knows nothing else."""

    name, pixels, grid = "red", 96, 48

    def patch_vectors(self, images):
        redness = (images[..., 0] > 2 * images[..., 1])[:, ::2, ::2].reshape(len(images), -1, 1)
        return 0.2 * redness.astype(np.float32)

    def word_vectors(self, words):
        return np.array([[word == "table"] for word in words], np.float32)


def test_one_class_is_found_by_its_look_and_paints_nothing_else():
    xyz, _, ids = room(0, density=500)
    is_table, classes = ids == DEMO_IDS["table"], read_classes("table")
    color = np.where(is_table[:, None], [250, 20, 20], [150, 160, 170])
    model = SightModel(ModelCard.of_classes(classes), classes, SeesRed(), InferenceSettings())
    found = model.predict(Cloud(xyz, {"color": color})).points["label"] == 0
    assert (found & is_table).sum() / (found | is_table).sum() > 0.7


def test_the_command_python_and_a_saved_model_agree(tiny):
    write_room(Path("scan.ply"), *room(0, density=150))
    flags = ["--classes", "Floor, ceiling,tuba", "--vision-model", tiny, "--save-views", "views"]
    result = e3dpc("predict", "scan.ply", *flags, "--out", "out", "--view", "--json")
    assert result.json["ids"] == {"Floor": 64, "ceiling": 65, "tuba": 66}
    assert "places and sizes of: Floor, ceiling\n" in result.err
    assert Image.open("views/scan.ply.view-001.png").size == (64, 64)
    labels = read_ply("out/scan.ply")["label"]
    assert {-1} < set(labels.tolist()) <= {-1, 64, 65, 66}
    api.from_classes(["Floor", "ceiling", "tuba"], tiny).save("names.e3dpc")
    assert (api.load("names.e3dpc").predict("scan.ply").label == labels).all()


def test_a_table_gives_its_ids_and_a_file_needs_only_classes():
    assert ModelCard.of_classes(read_classes("ScanNet")).ids[:3] == (1, 2, 3)
    Path("mine.yml").write_text("Classes: [hedge, {name: car, ids: [64]}]")
    assert ModelCard.of_classes(read_classes("mine.yml")).ids == (65, 64)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "either --model or --classes"),
        (["--classes", "a", "--model", "m"], "either --model or --classes"),
        (["--model", "m", "--save-views", "v"], "go with --classes"),
        (["--classes", " , "], "from 1 to 250 classes"),
        (["--classes", "chair,Chair"], "Two classes have the name"),
        (["--classes", "absent.yaml"], "absent.yaml"),
        (["--classes", "chair", "--vision-model", "."], "cannot be loaded"),
    ],
)
def test_a_mistake_is_named(flags, message):
    assert message in refused("predict", "scan.ply", "--out", "out", *flags)


def test_millimetres_are_refused(tiny):
    with pytest.raises(api.InputError, match="--units"):
        api.from_classes("floor", tiny).predict(1000 * room(0, density=150)[0])


def test_each_word_of_the_library_has_one_meaning_and_a_vector():
    words = [word for entry in library() for word in entry.words]
    assert sorted(words) == sorted(load_file(SHIPPED_FILE))
    assert look_up("Traffic_Signs").words[0] == "traffic sign"
    assert look_up("couches") is look_up("sofa")
    assert look_up("tuba") is None


@pytest.mark.slow
def test_the_real_model_matches_its_shipped_vectors_and_finds_a_rooms_structure():
    vision = VisionModel(DEFAULT_VISION_MODEL, torch.device("cpu"))
    assert vision.embed("sofa") @ vision.word_vectors(["sofa"])[0] == pytest.approx(1, abs=1e-3)
    xyz, color, ids = room(0, density=1000)
    model = api.from_classes(list(DEMO_IDS), device="cpu")
    labels = model.predict(xyz, color=color).label
    for id_, name in model.classes.items():
        if name in ("floor", "ceiling", "wall"):
            found, true = labels == id_, ids == DEMO_IDS[name]
            assert (found & true).sum() / (found | true).sum() > 0.5, name
