"""Finding the files of a pretrained model, in a folder or on the hub."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stages.runtime.errors import InputError

MODEL_FILES = ["*.json", "*.txt", "*.model", "*.safetensors"]


@contextmanager
def loading(subject: str, remedy: str) -> Iterator[None]:
    """Name the pretrained model that cannot be loaded."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # The hub client and each model format have their own errors.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{subject} cannot be loaded: {cause} {remedy}") from error


def model_folder(name: str, revision: str | None) -> Path:
    """Return a model's folder: the one that is named, or its copy from the hub."""
    from huggingface_hub import snapshot_download

    if Path(name).is_dir():
        return Path(name)
    if Path(name).is_absolute():
        raise FileNotFoundError("there is no such folder.")
    return Path(snapshot_download(name, revision=revision, allow_patterns=MODEL_FILES))
