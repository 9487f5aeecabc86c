"""GloVe and word2vec files, text or binary. They are gigabytes long, so they are streamed."""

import codecs
import gzip
import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from stages.runtime.errors import InputError, reading

MAX_DIMENSIONS = 2**14
MAX_WORD_BYTES = 2**10


def look_up(path: Path, names: Sequence[str]) -> np.ndarray:
    """Return the (N, T) vectors of these names.

    A name of several words that has no entry of its own gets their mean.
    """
    pieces = {name: re.split(r"[\s_-]+", name) for name in names}
    spellings = {
        name: [name, *(joint.join(pieces[name]) for joint in ("_", "-", ""))] for name in names
    }
    wanted = {form for name in names for form in (*spellings[name], *pieces[name])}
    with reading(path, "GloVe or word2vec vectors", "Download it again."):
        found = _scan(path, wanted | {form.lower() for form in wanted})

    def first(forms: list[str]) -> np.ndarray | None:
        return next((found[f] for f in (*forms, *map(str.lower, forms)) if f in found), None)

    vectors = []
    for name in names:
        parts = [first(spellings[name])]
        if parts[0] is None:
            parts = [first([piece]) for piece in pieces[name]]
        if absent := [p for p, part in zip(pieces[name], parts, strict=False) if part is None]:
            raise InputError(
                f"{path} has no vector for '{absent[0]}' (class '{name}'). "
                "Give the class a 'word' that it has, in the dataset file."
            )
        vectors.append(np.mean([part for part in parts if part is not None], axis=0))
    return np.array(vectors)


def _scan(path: Path, wanted: set[str]) -> dict[str, np.ndarray]:
    found: dict[str, np.ndarray] = {}
    keys = {word.encode(): word for word in wanted}
    opened = gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")  # noqa: SIM115
    with opened, io.BufferedReader(opened, 2**20) as file:
        first = file.readline(2**20).removeprefix(codecs.BOM_UTF8)
        header = re.fullmatch(rb"\d+\s+(\d+)\s*", first)
        size = int(header[1]) if header else len(first.split()) - 1
        if not 0 < size <= MAX_DIMENSIONS:
            raise ValueError("its first line is neither a word with numbers nor two counts")
        binary = header and not re.match(rb"\s*\S+([ \t]+[-+.\deE]+){%d}\s" % size, file.peek())
        records = _binary_records(file, size) if binary else _text_records(chain([first], file))
        for key, payload in records:
            # GloVe has a few entries of several words; those are not this word.
            if (
                key not in keys
                or keys[key] in found
                or (not binary and len(payload.split()) > size)
            ):
                continue
            vector = np.frombuffer(payload, "<f4") if binary else np.array(payload.split(), float)
            if len(vector) != size or not np.isfinite(vector).all() or not vector.any():
                raise ValueError(f"the vector for '{keys[key]}' is truncated or damaged")
            found[keys[key]] = vector
    return found


def _text_records(lines: Iterator[bytes]) -> Iterator[tuple[bytes, bytes]]:
    for line in lines:
        if len(parts := line.split(maxsplit=1)) == 2:
            yield parts[0], parts[1]


def _binary_records(file: io.BufferedIOBase, size: int) -> Iterator[tuple[bytes, bytes]]:
    record = re.compile(rb"\n?([^ ]{1,%d}) (.{%d})" % (MAX_WORD_BYTES, 4 * size), re.DOTALL)
    pending = b""
    while block := file.read(2**22):
        pending, position = pending + block, 0
        while match := record.match(pending, position):
            yield match[1], match[2]
            position = match.end()
        if len(pending := pending[position:]) > MAX_WORD_BYTES + 4 * size + 2:
            break
    if pending.strip():
        raise ValueError("it is truncated or damaged")
