import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

from stages.datasets.demo import write_demo
from stages.datasets.demo_shapes import write_labelled_shapes
from stages.predict import PredictOptions
from stages.studio.opening import open_studio
from stages.studio.server import _app
from tests.helpers import TINY, TINY_SHAPES, e3dpc, sets

# Two workers of one thread each finish sooner than one of two. Child processes inherit this.
os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("E3DPC_WORKDIR", raising=False)


@pytest.fixture(scope="session")
def small_rooms(tmp_path_factory):
    """A dataset file whose rooms are too sparse to learn much from, but quick."""
    return write_demo(tmp_path_factory.mktemp("small"), {"train": 3, "val": 1}, density=30)


@pytest.fixture(scope="session")
def _small_run(tmp_path_factory, small_rooms):
    workdir = tmp_path_factory.mktemp("small-run")
    e3dpc("run", "--dataset", small_rooms, "--workdir", workdir, *TINY)
    return workdir


@pytest.fixture
def workdir(_small_run, tmp_path):
    """A finished run that the test may change."""
    return shutil.copytree(_small_run, tmp_path / "run")


@pytest.fixture(scope="session")
def rooms(tmp_path_factory):
    return write_demo(tmp_path_factory.mktemp("rooms"), {"train": 6, "val": 2}, density=200)


@pytest.fixture(scope="session")
def trained(tmp_path_factory, rooms):
    """A run that has learnt the rooms. Tests only read it."""
    workdir = tmp_path_factory.mktemp("trained")
    quick = sets(
        "encoder={steps: 120, points_per_step: 4096}", "encoder.widths=[32, 48, 64, 64, 64]"
    )
    e3dpc("run", "--dataset", rooms, "--workdir", workdir, "--preset", "quick", *quick)
    return workdir


@pytest.fixture(scope="session")
def model(trained, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "model.e3dpc"
    e3dpc("export", "--workdir", trained, "--out", path)
    return path


@pytest.fixture(scope="session")
def small_shapes(tmp_path_factory):
    counts = {"train": 4, "val": 1, "test": 2}
    return write_labelled_shapes(tmp_path_factory.mktemp("shapes"), counts, points=200)


@pytest.fixture(scope="session")
def _pretrained(tmp_path_factory, small_shapes):
    workdir = tmp_path_factory.mktemp("pretrained")
    e3dpc("preprocess", "--dataset", small_shapes, "--workdir", workdir, *TINY_SHAPES)
    e3dpc("few-shot", "pretrain", "--workdir", workdir)
    return workdir


@pytest.fixture
def shape_workdir(_pretrained, tmp_path):
    """A pre-trained run that the test may change."""
    return shutil.copytree(_pretrained, tmp_path / "shape-run")


@pytest.fixture(scope="session")
def tiny_siglip(tmp_path_factory):
    """A SigLIP model with random weights."""
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast, SiglipConfig, SiglipModel

    folder = tmp_path_factory.mktemp("siglip")
    size = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 2,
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


class Studio:
    """A session behind its requests, without a socket. The test does its slow jobs."""

    def __init__(self, session):
        self.session, self.client = session, _app(session, "secret").test_client()
        session.catch_up()

    def get(self, path, **more):
        return self.client.get(f"/{path}?token=secret", **more)

    def post(self, action, expect=200, **edit):
        answer = self.client.post(f"/{action}?token=secret", json=edit)
        assert answer.status_code == expect, answer.text
        self.session.catch_up()
        return answer.json if expect == 200 else answer.text


@pytest.fixture
def studio():
    """Opens a studio, and closes the one before."""
    with ExitStack() as stack:

        def reopen(*files, model=None, points=None, options=None):
            stack.close()
            arguments = (
                model,
                Path("out"),
                points,
                options or PredictOptions(),
                "cpu",
            )
            return Studio(stack.enter_context(open_studio(list(files), *arguments)))

        yield reopen
