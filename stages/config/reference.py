"""The manual's page of settings, made from their fields. `make docs` prints it into place."""

import ast
import inspect
import json
from itertools import pairwise

from stages.config.settings import Settings
from stages.config.strict import Strict

HEADER = """# Every setting

This page is generated from the classes in `stages/config/` by `make docs`. The defaults are those
before any preset. [Settings](settings.md) says how to change them.
"""


def reference_page() -> str:
    sections = {
        name: type(field.default)
        for name, field in Settings.model_fields.items()
        if isinstance(field.default, Strict)
    }
    general = [name for name in Settings.model_fields if name not in sections]
    parts = [HEADER, "## General\n", _table(Settings, general, "")]
    for name, section in sections.items():
        table = _table(section, list(section.model_fields), f"{name}.")
        parts += [f"## `{name}`\n", f"{inspect.getdoc(section)}\n", table]
    return "\n".join(parts)


def _table(section: type[Strict], names: list[str], prefix: str) -> str:
    meanings, lines = _docstrings(section), ["| Key | Default | Meaning |", "|---|---|---|"]
    for name in names:
        field = section.model_fields[name]
        default = "" if field.is_required() else f"`{json.dumps(field.default)}`"
        lines.append(f"| `{prefix}{name}` | {default} | {meanings[name]} |")
    return "\n".join(lines) + "\n"


def _docstrings(section: type[Strict]) -> dict[str, str]:
    """Return the text under each field, inherited ones included. pydantic could collect them,
    but would then parse the source at the start of every command."""
    found = {}
    for owner in reversed(section.__mro__[: section.__mro__.index(Strict)]):
        (definition,) = ast.parse(inspect.getsource(owner)).body
        for statement, following in pairwise(ast.iter_child_nodes(definition)):
            match statement, following:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = " ".join(text.split())
    return found


if __name__ == "__main__":
    print(reference_page(), end="")
