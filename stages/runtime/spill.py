"""A list that lives in a temporary file, so that only one item at a time takes memory."""

import pickle
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any


class Spill:
    """The file has no name, so what is unpickled is only ever what this process wrote."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._offsets: list[int] = []

    def append(self, item: Any) -> None:
        self._offsets.append(self._file.seek(0, 2))
        pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)

    def __iter__(self) -> Iterator[Any]:
        for offset in self._offsets:
            self._file.seek(offset)
            yield pickle.load(self._file)


@contextmanager
def spill(folder: Path) -> Iterator[Spill]:
    with tempfile.TemporaryFile(dir=folder) as file:
        yield Spill(file)
