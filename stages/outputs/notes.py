"""The lines in an output's header that say what its labels mean."""

import json
import re
from collections.abc import Iterable

from stages.model.card import ModelCard

OWN_NOTES = ("e3dpc class", "e3dpc source", "e3dpc setting", "e3dpc ids", "e3dpc unseen")


def class_notes(card: ModelCard) -> list[str]:
    """Return lines of ASCII, from which `card_of_notes` gets the classes back."""
    classes = zip(card.ids, card.names, strict=True)
    return [
        *(f"e3dpc class {id_} {json.dumps(name)}" for id_, name in classes),
        *(f"e3dpc ids {' '.join(map(str, ids))}" for ids in card.merged_ids),
        *(f"e3dpc unseen {id_}" for id_ in card.ids[card.seen_count :]),
        f"e3dpc setting {json.dumps(card.setting)}",
    ]


def card_of_notes(lines: Iterable[str]) -> ModelCard | None:
    """Return the classes that a file's header lines name, or None if they name none."""
    text = "\n".join(lines)

    def found(pattern: str) -> list:
        return re.findall(f"^e3dpc {pattern}$", text, re.MULTILINE)

    if not (classes := found(r'class (\d+) (".*")')):
        return None
    ids = tuple(int(id_) for id_, _ in classes)
    return ModelCard(
        dataset="files",
        setting=next(map(json.loads, found('setting (".*")')), "unknown"),
        seed=0,
        names=tuple(json.loads(name) for _, name in classes),
        ids=ids,
        seen_count=len(ids) - len(found(r"unseen \d+")),
        taken_ids=ids,
        merged_ids=tuple(tuple(map(int, own.split())) for own in found(r"ids ([\d ]+)")),
    )


def inherited_notes(lines: Iterable[str]) -> list[str]:
    """Return an input's header lines, without those that an earlier labelling added of itself."""
    return [line for line in lines if not line.startswith(OWN_NOTES)]
