"""The vision-language model: a vector for each patch of a picture, and for each word."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import load_file, save_file

from stages.class_vectors.text_model import model_folder
from stages.config.library import library
from stages.geometry.grid import unit_rows
from stages.runtime.errors import InputError

DEFAULT_VISION_MODEL = "google/siglip2-base-patch16-224"
REVISIONS = {DEFAULT_VISION_MODEL: "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"}
SHIPPED_FILE = Path(__file__).with_name("library_vectors.safetensors")
"""The default model's vectors of the library's words, which would take a minute to compute."""
PROMPTS = ("a photo of a {}.", "{}")


class VisionModel:
    """A SigLIP or SigLIP 2 model for pictures of one fixed size."""

    def __init__(self, name: str, device: torch.device) -> None:
        from transformers import AutoModel  # It takes seconds to import.

        self.name, self._device = name, device
        with self._loading():
            self._folder = model_folder(name, REVISIONS.get(name))
            self._network: Any = AutoModel.from_pretrained(self._folder)
            if self._network.config.model_type != "siglip":
                raise ValueError("it is not a SigLIP model for pictures of one fixed size.")
        self._network.vision_model.to(device)
        config = self._network.config.vision_config
        self.pixels: int = config.image_size
        self.grid: int = config.image_size // config.patch_size

    @torch.no_grad()
    def patch_vectors(self, images: np.ndarray) -> np.ndarray:
        """Return (B, grid², D) unit vectors of (B, pixels, pixels, 3) colours from 0 to 1."""
        vision = self._network.vision_model
        pixels = torch.from_numpy(2 * images - 1).to(self._device, torch.float32)
        embedded = vision.embeddings(pixels.permute(0, 3, 1, 2))
        tokens = vision.post_layernorm(vision.encoder(embedded).last_hidden_state)
        # Each token goes through the attention pool as if it were the only one.
        pool, width = vision.head, tokens.shape[-1]
        attention = pool.attention
        values = tokens @ attention.in_proj_weight[-width:].T + attention.in_proj_bias[-width:]
        pooled = attention.out_proj(values)
        pooled = pooled + pool.mlp(pool.layernorm(pooled))
        return torch.nn.functional.normalize(pooled, dim=-1).cpu().numpy()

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
            max_length=self._network.config.text_config.max_position_embeddings,
            truncation=True,
            return_tensors="pt",
        )["input_ids"]
        vectors = unit_rows(self._network.text_model(ids).pooler_output.float().numpy())
        return unit_rows(vectors.mean(axis=0, keepdims=True))[0]

    @cached_property
    def _known(self) -> dict[str, np.ndarray]:
        return load_file(SHIPPED_FILE) if self.name == DEFAULT_VISION_MODEL else {}

    @cached_property
    def _tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        with self._loading():
            return AutoTokenizer.from_pretrained(self._folder)

    @contextmanager
    def _loading(self) -> Iterator[None]:
        from transformers import logging

        verbosity = logging.get_verbosity()
        logging.set_verbosity_error()  # It warns of token ids that SigLIP never uses.
        try:
            yield
        except Exception as error:  # The hub client and each model format have their own errors.
            cause = str(error).strip().partition("\n")[0]
            raise InputError(
                f"The vision model '{self.name}' cannot be loaded: {cause} "
                "On an offline machine, give --vision-model a folder."
            ) from error
        finally:
            logging.set_verbosity(verbosity)


if __name__ == "__main__":
    model = VisionModel(DEFAULT_VISION_MODEL, torch.device("cpu"))
    words = [word for entry in library() for word in entry.words]
    save_file({word: model.embed(word).astype(np.float16) for word in words}, SHIPPED_FILE)
