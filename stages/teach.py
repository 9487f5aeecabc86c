"""Add a class to a model, or improve one, from a few clicked points."""

from pathlib import Path

from stages.model.card import ModelCard
from stages.model.clicks_file import read_clicks
from stages.model.model import Model
from stages.model.opening import open_model, require_model_path
from stages.model.teaching import taught
from stages.runtime.errors import InputError


def teach(
    model_path: Path, points: Path, out: Path, units: str | None = None, device: str = "auto"
) -> ModelCard:
    if out.exists() and model_path.exists() and out.samefile(model_path):
        raise InputError(
            f"--out {out} is the model being taught, which stays as it is. Choose another name."
        )
    require_model_path(out)
    model = open_model(model_path, device)
    if not isinstance(model, Model):
        raise InputError(f"{model_path} segments parts of shapes. Only scenes' models are taught.")
    student = taught(model, read_clicks(points, model, units))
    student.checkpoint().save(out)
    return student.card
