"""The classes that `--classes` asks for: names, a built-in table, or a YAML file."""

from collections.abc import Sequence
from pathlib import Path

from stages.config.dataset_file import MAX_CLASSES, ClassEntry, DatasetFile, class_name
from stages.config.layers import BUILT_IN
from stages.config.strict import lower_keys, read_yaml
from stages.runtime.errors import InputError


def read_classes(given: str | Sequence[str]) -> tuple[ClassEntry, ...]:
    """Return the classes of a list of names, or of one text that has commas or names a table."""
    origin, listed = "--classes", given
    if isinstance(given, str):
        path = BUILT_IN.get(given.lower(), Path(given))
        if path.suffix.lower() in (".yaml", ".yml"):
            origin, listed = given, lower_keys(read_yaml(path)).get("classes", [])
        else:
            listed = [name for name in given.split(",") if name.strip()]
    if not isinstance(listed, list | tuple) or not 0 < len(listed) <= MAX_CLASSES:
        raise InputError(f"{origin} must list from 1 to {MAX_CLASSES} classes.")
    entries = (lower_keys(e) if isinstance(e, dict) else {"name": class_name(e)} for e in listed)
    # Here a class needs no ids.
    classes = [
        entry if entry.get("ids") not in (None, []) else entry | {"unseen": True}
        for entry in entries
    ]
    table = {"name": "classes", "classes": classes}
    return DatasetFile.parse(table, origin).classes
