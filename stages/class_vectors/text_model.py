"""A sentence embedding model, and its vectors for the built-in names, which ship with e3dpc."""

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from stages.config.layers import BUILT_IN, read_table
from stages.config.sections import DEFAULT_TEXT_MODEL
from stages.geometry.grid import unit_rows
from stages.runtime.progress import log
from stages.storage.files import write_bytes
from stages.storage.pretrained import loading, model_folder

SHIPPED_FILE = Path(__file__).with_name("built_in.json")
REVISIONS = {DEFAULT_TEXT_MODEL: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"}
"""The default's vectors are mixed with the shipped ones, so it must be the model that made them."""
MAX_TOKENS = 256
POOLINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "max": lambda tokens: tokens.max(axis=0),
    "cls": lambda tokens: tokens[0],
    "lasttoken": lambda tokens: tokens[-1],
}
# The names of the LAS standard's classes, which most aerial data uses.
LAS_NAMES = "ground,low vegetation,medium vegetation,high vegetation,building,water,rail,bridge"


def embed_texts(model_name: str, texts: Sequence[str]) -> np.ndarray:
    """Return (N, T) sentence vectors of unit length, pooled as the model's own files say."""
    log.info("Embedding %d class texts with %s", len(texts), model_name)
    # These take seconds to import.
    import torch
    from transformers import AutoModel, AutoTokenizer

    with loading(
        f"The text model '{model_name}', needed for '{texts[0]}',",
        "On an offline machine, give --text-model a folder, or use --word-vectors.",
    ):
        is_bare = "/" not in model_name and not Path(model_name).is_dir()
        name = f"sentence-transformers/{model_name}" if is_bare else model_name
        folder = model_folder(name, REVISIONS.get(name))
        pooling = _pooling(folder)
        tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModel.from_pretrained(folder)
    vectors = []
    for text in texts:
        tokens = tokenizer(
            re.sub(r"[_-]", " ", text), truncation=True, max_length=MAX_TOKENS, return_tensors="pt"
        )
        with torch.no_grad():
            vectors.append(POOLINGS[pooling](model(**tokens).last_hidden_state[0].float().numpy()))
    return unit_rows(np.array(vectors))


def _pooling(folder: Path) -> str:
    """Return how a sentence-transformers folder pools its tokens. A plain model's are averaged."""
    listing, pooling = folder / "modules.json", "mean"
    for module in json.loads(listing.read_bytes()) if listing.exists() else ():
        kind = module["type"].rpartition(".")[2]
        if kind == "Pooling":
            config = json.loads((folder / module["path"] / "config.json").read_bytes())
            # Older files have a flag for each mode, as in `pooling_mode_cls_token`.
            flags = [k.split("_")[2] for k, on in config.items() if "_mode_" in k and on]
            pooling = str(config.get("pooling_mode") or "+".join(flags))
        if kind not in ("Transformer", "Pooling", "Normalize") or pooling not in POOLINGS:
            raise ValueError(f"its {kind} module is not supported. Choose another model.")
    return pooling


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
