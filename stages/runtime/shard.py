"""One job's share of a job array's work."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from stages.runtime.errors import InputError

T = TypeVar("T")


@dataclass(frozen=True)
class Shard:
    index: int = 0
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        parts = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
        if not parts or int(parts[1]) >= int(parts[2]):
            raise InputError(f"--shard {text}: write I/N, with I from 0 to N-1.")
        return cls(int(parts[1]), int(parts[2]))

    def __str__(self) -> str:
        return f"{self.index}-of-{self.count}"

    def of(self, items: Iterable[T]) -> list[T]:
        """Return this shard's items. Shares are contiguous, and differ in length by one at most."""
        listed = list(items)
        start, end = (len(listed) * n // self.count for n in (self.index, self.index + 1))
        return listed[start:end]
