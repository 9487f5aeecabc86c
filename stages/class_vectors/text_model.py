"""sentence-transformers, and its vectors for the built-in names, which ship with the package."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from stages.artifacts.files import write_bytes
from stages.config.layers import BUILT_IN, read_table
from stages.config.settings import DEFAULT_TEXT_MODEL
from stages.runtime.errors import InputError
from stages.runtime.progress import log

SHIPPED_FILE = Path(__file__).with_name("built_in.json")
# The names of the LAS standard's classes, which most aerial data uses.
LAS_NAMES = "ground,low vegetation,medium vegetation,high vegetation,building,water,rail,bridge"


def embed_texts(model_name: str, texts: Sequence[str]) -> np.ndarray:
    """(N, T) at unit length."""
    log.info("Embedding %d class texts with %s", len(texts), model_name)
    from sentence_transformers import SentenceTransformer  # It takes seconds to import.

    try:
        model = SentenceTransformer(model_name, device="cpu")
    except Exception as error:  # The hub client and each model format have their own errors.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"The text model '{model_name}', needed for '{texts[0]}', cannot be loaded: {cause} "
            "On an offline machine, give --text-model a folder, or use --word-vectors."
        ) from error
    spaced = [re.sub(r"[_-]", " ", text) for text in texts]
    return np.asarray(model.encode(spaced, normalize_embeddings=True, show_progress_bar=False))


def shipped_vectors(model_name: str) -> dict[str, np.ndarray]:
    document = json.loads(SHIPPED_FILE.read_bytes())
    vectors = document["vectors"] if document["model"] == model_name else {}
    return {text: np.array(vector) for text, vector in vectors.items()}


def write_built_in_vectors(model_name: str, path: Path) -> None:
    entries = [entry for dataset in BUILT_IN for entry in read_table(dataset).classes]
    texts = sorted({entry.word or entry.name for entry in entries} | set(LAS_NAMES.split(",")))
    vectors = embed_texts(model_name, texts).astype(float).round(5).tolist()
    lines = ",\n".join(
        f"{json.dumps(text)}: {json.dumps(vector, separators=(',', ':'))}"
        for text, vector in zip(texts, vectors, strict=True)
    )
    write_bytes(
        path, f'{{"model": {json.dumps(model_name)}, "vectors": {{\n{lines}\n}}}}\n'.encode()
    )


if __name__ == "__main__":
    write_built_in_vectors(DEFAULT_TEXT_MODEL, SHIPPED_FILE)
