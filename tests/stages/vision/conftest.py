import numpy as np
import pytest

from stages.datasets.demo import write_demo
from stages.vision.siglip import VisionModel
from tests.helpers import DEMO_IDS, TINY, e3dpc, painted, read_ply, sets, write_room, xyz_of


class SeesColors(VisionModel):
    """Stands in for a vision model. It knows each class of the demo by its paint."""

    folder, stamp, network, pixels, grid, width = None, "colors", None, 64, 32, len(DEMO_IDS)
    pictures = 0

    def tokens(self, images):
        SeesColors.pictures += len(images)
        colors = images[:, ::2, ::2].reshape(len(images), -1, 1, 3)
        palette = painted(np.array(list(DEMO_IDS.values())))
        hues = [rgb / rgb.sum(axis=-1, keepdims=True).clip(1e-6) for rgb in (colors, palette)]
        return np.exp(-300 * ((hues[0] - hues[1]) ** 2).sum(axis=-1)).astype(np.float32)

    def project(self, tokens):
        return np.column_stack([tokens, np.full(len(tokens), 3, np.float32)])

    def word_vectors(self, words):
        names = [*DEMO_IDS, None]
        return np.array([[word == name for name in names] for word in words], np.float32)


@pytest.fixture
def sees_colors(monkeypatch):
    for name, value in vars(SeesColors).items():
        if not name.startswith("__") and name != "pictures":
            monkeypatch.setattr(VisionModel, name, value)
    return SeesColors


@pytest.fixture(scope="session")
def painted_rooms(tmp_path_factory):
    """Rooms in which each class has a colour of its own."""
    dataset = write_demo(tmp_path_factory.mktemp("painted"), {"train": 2, "val": 1}, density=60)
    for path in dataset.parent.glob("*/*.ply"):
        ids = (vertices := read_ply(path))["class"]
        write_room(path, xyz_of(vertices), painted(ids), ids)
    return dataset


@pytest.fixture(scope="session")
def blind(painted_rooms, tmp_path_factory):
    """A run under `names`, without vision. Tests only read it."""
    workdir = tmp_path_factory.mktemp("blind")
    flags = ["--setting", "names", *TINY, *sets("encoder.steps=20", "classifier.steps=100")]
    e3dpc("run", "--dataset", painted_rooms, "--workdir", workdir, *flags)
    return workdir
