"""The vision-language model: a vector for each patch of a picture, and for each word."""

import json
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import load_file, save_file

from stages.config.library import library
from stages.config.sections import DEFAULT_VISION_MODEL
from stages.geometry.grid import unit_rows
from stages.storage.files import stamp
from stages.storage.pretrained import loading, model_folder

REVISIONS = {DEFAULT_VISION_MODEL: "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"}
SHIPPED_FILE = Path(__file__).with_name("library_vectors.safetensors")
"""The default model's vectors of the library's words, which would take a minute to compute."""
PROMPTS = ("a photo of a {}.", "{}")


class VisionModel:
    """A SigLIP or SigLIP 2 model for pictures of one fixed size.

    It is loaded when it is first needed, which is never if all looks and words are stored.
    """

    def __init__(self, name: str, device: torch.device) -> None:
        self.name, self.device = name, device

    @cached_property
    def folder(self) -> Path:
        """Its files. Asking for them downloads them, or says why they are missing."""
        with self._loading():
            folder = model_folder(self.name, REVISIONS.get(self.name))
            if json.loads((folder / "config.json").read_bytes())["model_type"] != "siglip":
                raise ValueError("it is not a SigLIP model for pictures of one fixed size.")
            return folder

    @cached_property
    def stamp(self) -> object:
        """What tells its weights from others, without reading them."""
        return REVISIONS.get(self.name) or sorted(map(stamp, self.folder.glob("*.safetensors")))

    @cached_property
    def network(self) -> Any:
        from transformers import AutoModel  # It takes seconds to import.

        with self._loading(), _quiet():
            network = AutoModel.from_pretrained(self.folder)
        # The last layer spreads what a token shows over the whole picture.
        del network.vision_model.encoder.layers[-1]
        network.vision_model.to(self.device)
        return network

    @property
    def pixels(self) -> int:
        return self.network.config.vision_config.image_size

    @property
    def grid(self) -> int:
        return self.pixels // self.network.config.vision_config.patch_size

    @property
    def width(self) -> int:
        return self.network.config.vision_config.hidden_size

    @torch.no_grad()
    def tokens(self, images: np.ndarray) -> np.ndarray:
        """Return the (B, grid², width) tokens of (B, pixels, pixels, 3) colours from 0 to 1."""
        vision = self.network.vision_model
        pixels = torch.from_numpy(2 * images - 1).to(self.device, torch.float32)
        embedded = vision.embeddings(pixels.permute(0, 3, 1, 2))
        return vision.post_layernorm(vision.encoder(embedded).last_hidden_state).cpu().numpy()

    @torch.no_grad()
    def project(self, tokens: np.ndarray) -> np.ndarray:
        """Return (R, width) tokens as (R, D) vectors among those of words. Each goes through the
        attention pool as if it were a picture's only one."""
        pool, width = self.network.vision_model.head, self.width
        attention, given = pool.attention, torch.from_numpy(tokens).to(self.device, torch.float32)
        values = given @ attention.in_proj_weight[-width:].T + attention.in_proj_bias[-width:]
        pooled = attention.out_proj(values)
        return (pooled + pool.mlp(pool.layernorm(pooled))).cpu().numpy()

    def word_vectors(self, words: Sequence[str]) -> np.ndarray:
        """Return the (K, D) unit vectors of lower-case words."""
        for word in set(words) - self._known.keys():
            self._known[word] = self.embed(word)
        return np.array([self._known[word] for word in words], np.float32)

    @torch.no_grad()
    def embed(self, word: str) -> np.ndarray:
        """Return a word's (D,) unit vector, from the text tower."""
        # SigLIP was trained on texts padded to the full length, and pools the last position.
        ids = self._tokenizer(
            [prompt.format(word) for prompt in PROMPTS],
            padding="max_length",
            max_length=self.network.config.text_config.max_position_embeddings,
            truncation=True,
            return_tensors="pt",
        )["input_ids"]
        vectors = unit_rows(self.network.text_model(ids).pooler_output.float().numpy())
        return unit_rows(vectors.mean(axis=0, keepdims=True))[0]

    @cached_property
    def _known(self) -> dict[str, np.ndarray]:
        return load_file(SHIPPED_FILE) if self.name == DEFAULT_VISION_MODEL else {}

    @cached_property
    def _tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        with self._loading(), _quiet():
            return AutoTokenizer.from_pretrained(self.folder)

    def _loading(self) -> AbstractContextManager[None]:
        return loading(
            f"The vision model '{self.name}'",
            "On an offline machine, give --vision-model a folder. A trained model can also do "
            "without it, with --no-vision.",
        )


@contextmanager
def _quiet() -> Iterator[None]:
    """Keep transformers from warning of token ids that SigLIP never uses."""
    from transformers import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)


if __name__ == "__main__":
    model = VisionModel(DEFAULT_VISION_MODEL, torch.device("cpu"))
    words = [word for entry in library() for word in {*entry.words, entry.prompt}]
    save_file({word: model.embed(word).astype(np.float16) for word in words}, SHIPPED_FILE)
