"""Weights and the facts needed to use them, as one safetensors file. Loading runs no code."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from stages.runtime.errors import reading
from stages.storage.files import write_bytes

FILE_NAME = "checkpoint.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    tensors: dict[str, Tensor]
    facts: dict[str, Any]

    def save(self, path: Path) -> None:
        tensors = self._on_cpu()
        document = {"facts": self.facts, "crc32": _checksum(tensors, self.facts)}
        write_bytes(path, safetensors.torch.save(tensors, {"e3dpc": json.dumps(document)}))

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        with (
            reading(path, "an e3dpc model"),
            safetensors.safe_open(path, framework="pt") as file,
        ):
            if "e3dpc" not in (file.metadata() or {}):
                raise ValueError("another program wrote it")
            document = json.loads(file.metadata()["e3dpc"])
            tensors = {name: file.get_tensor(name).clone() for name in sorted(file.keys())}
            if _checksum(tensors, document["facts"]) != document["crc32"]:
                raise ValueError("it is damaged (its checksum does not match)")
        return cls(tensors, document["facts"])

    @classmethod
    def of_arrays(cls, arrays: Mapping[str, np.ndarray], facts: dict[str, Any]) -> "Checkpoint":
        return cls({name: torch.from_numpy(values) for name, values in arrays.items()}, facts)

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: tensor.numpy() for name, tensor in self.tensors.items()}

    def fingerprint(self) -> int:
        return _checksum(self._on_cpu(), self.facts)

    def _on_cpu(self) -> dict[str, Tensor]:
        return {name: t.detach().cpu().contiguous().clone() for name, t in self.tensors.items()}

    def under(self, prefix: str) -> dict[str, Tensor]:
        """Return the tensors named `prefix.…`, without the prefix."""
        start = f"{prefix}."
        return {k.removeprefix(start): t for k, t in self.tensors.items() if k.startswith(start)}


def _checksum(tensors: dict[str, Tensor], facts: dict[str, Any]) -> int:
    return zlib.crc32(safetensors.torch.save(tensors), zlib.crc32(json.dumps(facts).encode()))
