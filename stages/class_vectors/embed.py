"""One vector for each class, from word-vector files or from a text model."""

from pathlib import Path

import numpy as np

from stages.class_vectors.text_model import embed_texts, shipped_vectors
from stages.class_vectors.word_files import look_up
from stages.config.settings import Settings


def class_vectors(settings: Settings) -> np.ndarray:
    """Return the (classes, T) class vectors.

    Each source gives a unit-length part, and the parts are concatenated.
    """
    texts, options = settings.class_texts, settings.vectors
    if options.word_vectors:
        words = [text[0] for text in texts]
        parts = [look_up(Path(file), words) for file in options.word_vectors]
    else:
        known = shipped_vectors(options.text_model)
        if missing := sorted({piece for text in texts for piece in text} - known.keys()):
            known |= dict(zip(missing, embed_texts(options.text_model, missing), strict=True))
        parts = [np.array([np.mean([known[piece] for piece in text], axis=0) for text in texts])]
    units = [part / np.linalg.norm(part, axis=1, keepdims=True) for part in parts]
    return np.concatenate(units, axis=1, dtype=np.float32)
