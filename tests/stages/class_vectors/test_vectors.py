import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from stages.artifacts.workdir import Workdir
from stages.class_vectors.embed import class_vectors
from stages.class_vectors.text_model import shipped_vectors
from stages.class_vectors.word_files import look_up
from stages.config.layers import BUILT_IN, Request
from stages.config.sections import DEFAULT_TEXT_MODEL
from stages.runtime.errors import InputError
from tests.helpers import TINY, refused, states

WORDS = {"low": [1, 0, 2.5], "hedge": [3, -2, 0.5], "shower_curtain": [0, 4, 0]}
GLOVE = "".join(f"{word} {' '.join(map(str, v))}\n" for word, v in WORDS.items()).encode()
BINARY = b"3 3\n" + b"".join(
    w.encode() + b" " + np.array(v, "<f4").tobytes() + b"\n" for w, v in WORDS.items()
)
FILES = {
    "glove.txt": GLOVE,
    "windows.txt": b"\xef\xbb\xbf" + GLOVE.replace(b"\n", b" \r\n"),
    "word2vec.txt": b"3 3\n" + GLOVE,
    "word2vec.bin": BINARY,
    "word2vec.bin.gz": gzip.compress(BINARY),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_vectors(name):
    Path(name).write_bytes(FILES[name])
    vectors = look_up(Path(name), ["Hedge", "shower curtain", "low-hedge"])
    assert vectors.tolist() == [[3, -2, 0.5], [0, 4, 0], [2, -1, 1.5]]
    with pytest.raises(InputError, match="no vector for 'tall'"):
        look_up(Path(name), ["tall hedge"])


def test_a_truncated_binary_file_is_refused():
    Path("cut.bin").write_bytes(BINARY[:-6])
    with pytest.raises(InputError, match="truncated"):
        look_up(Path("cut.bin"), ["low"])


def settings_with(**vectors):
    Path("d.yaml").write_text(
        "classes: [{name: low, ids: 1}, {name: shrub, word: hedge, unseen: true}]"
    )
    return Workdir("w", Request(overrides={"dataset": "d.yaml", "vectors": vectors})).settings


def test_sources_are_concatenated_at_unit_length():
    Path("a.txt").write_bytes(GLOVE)
    Path("b.txt").write_text("low 0 2\nhedge 3 4\n")
    vectors = class_vectors(settings_with(word_vectors=["a.txt", "b.txt"]))
    assert np.allclose(vectors[:, 3:], [[0, 1], [0.6, 0.8]])
    assert np.allclose(np.linalg.norm(vectors[:, :3], axis=1), 1)


def test_a_text_model_loads_from_a_folder():
    from transformers import BertConfig, BertModel, BertTokenizer

    Path("tiny").mkdir()
    Path("tiny/vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nlow\nhedge\n")
    BertTokenizer.from_pretrained("tiny").save_pretrained("tiny")
    config = BertConfig(vocab_size=7, hidden_size=8, num_hidden_layers=1, num_attention_heads=1)
    BertModel(config).save_pretrained("tiny")
    vectors = class_vectors(settings_with(text_model="tiny"))
    assert vectors.shape == (2, 8)
    assert not np.allclose(*vectors)

    # A sentence-transformers folder says how its tokens are pooled.
    modules = [{"type": "sentence_transformers.models.Pooling", "path": "1_Pooling"}]
    Path("tiny/modules.json").write_text(json.dumps(modules))
    Path("tiny/1_Pooling").mkdir()
    Path("tiny/1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    tokens = BertModel.from_pretrained("tiny")(torch.tensor([[2, 5, 3]])).last_hidden_state.detach()
    by_first_token = class_vectors(settings_with(text_model="tiny"))
    for found, expected in ((vectors, tokens[0].mean(0)), (by_first_token, tokens[0, 0])):
        assert np.allclose(found[0], expected / expected.norm(), atol=1e-5)

    Path("empty").mkdir()
    with pytest.raises(InputError, match="cannot be loaded"):
        class_vectors(settings_with(text_model="empty"))


@pytest.mark.parametrize("dataset", BUILT_IN)
def test_built_in_datasets_need_no_download(dataset):
    settings = Workdir(
        "w", Request(overrides={"dataset": dataset, "setting": "described"})
    ).settings
    needed = {piece for text in settings.class_texts for piece in text}
    assert needed <= shipped_vectors(DEFAULT_TEXT_MODEL).keys()
    assert all(description.has_facts for description in settings.descriptions)


def test_a_mistyped_file_is_refused_before_it_is_remembered(workdir):
    assert "nope.txt does not exist" in refused(
        "run", "--workdir", workdir, "--word-vectors", "nope.txt"
    )
    assert set(states(workdir).values()) == {"done"}


def test_offline_an_own_name_fails_at_once_and_asks_for_the_pinned_model(small_rooms, monkeypatch):
    def offline(name, revision, **_):
        raise OSError(f"No connection for {name} at {revision}.")

    monkeypatch.setattr("huggingface_hub.snapshot_download", offline)
    file = shutil.copytree(small_rooms.parent, Path("data")) / "demo.yaml"
    file.write_text(file.read_text().replace("name: window", "name: skylight"))
    message = refused("run", "--dataset", file, *TINY)
    assert "needed for 'skylight'" in message
    assert "at 1110a243fdf4706b3f48f1d95db1a4f5529b4d41" in message
    assert not Path("runs").exists()
