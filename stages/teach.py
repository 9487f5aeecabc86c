"""Add a class to a model, improve one, or make a model from nothing, with a few clicked points."""

from pathlib import Path

from stages.artifacts.models import model_to_teach
from stages.clouds.read_options import ReadOptions
from stages.model.card import ModelCard
from stages.model.clicks_file import parse_clicks, read_clicks
from stages.model.model_file import require_model_path, write_model
from stages.runtime.device import pick_device
from stages.runtime.errors import InputError


def teach(
    model_path: Path | None,
    points: Path,
    out: Path,
    options: ReadOptions,
    device: str = "auto",
    force: bool = False,
    train: bool = False,
) -> ModelCard:
    """Write a taught copy of a model to `out`, and return its card. With `train`, a network is
    trained on what clicks from nothing give, and is then taught them too."""
    if train and model_path:
        raise InputError(
            "--train makes a model from nothing. To train one further, use run --init."
        )
    if model_path and out.exists() and model_path.exists() and out.samefile(model_path):
        raise InputError(
            f"--out {out} is the model being taught, which stays as it is. Choose another name."
        )
    require_model_path(out)
    model = model_to_teach(model_path, options, pick_device(device))
    taught = model.teach(read_clicks(points, model, options))
    if train:
        from stages.train_on_clicks import train_on_clicks  # It brings all of `predict`.

        paths = list(dict.fromkeys(path for path, _ in parse_clicks(points).rows))
        network = train_on_clicks(taught, paths, options, device)
        taught = network.teach(read_clicks(points, network, options))
    write_model(taught, out, force)
    return taught.card
