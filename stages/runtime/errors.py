"""Errors that are shown as a sentence, without a traceback."""

import difflib
import errno
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

ALLOCATION_FAILURE = re.compile(
    "can't allocate memory|not enough memory|out of memory|bad_alloc|ALLOC_FAILED"
    "|excessive memory usage"
)
"""What torch's allocators say in a RuntimeError, and joblib of a worker that the system killed."""


class PipelineError(Exception):
    """The work failed though its input was acceptable."""

    exit_code = 1


class InputError(PipelineError):
    """A file, name or setting that the user can put right."""

    exit_code = 2


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """Return the error for a name that is not among `known`, with the nearest match."""
    choices = list(known)
    nearest = difflib.get_close_matches(str(name), choices, n=1, cutoff=0.5)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    listing = f" Choose from: {', '.join(choices)}." if len(choices) <= 25 else ""
    return InputError(f"Unknown {kind} '{name}'.{hint}{listing}")


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, RuntimeError):
        return bool(ALLOCATION_FAILURE.search(str(error)))
    return isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM


@contextmanager
def reading(path: Path, kind: str, remedy: str = "Copy or export it again.") -> Iterator[None]:
    """Name the file when a parser fails on it. Parsers raise every type of error there is."""
    try:
        yield
    except PipelineError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{error.filename or path} does not exist.") from error
    except Exception as error:
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        if is_out_of_memory(error):
            remedy = "Memory ran out, so it is too large for this machine, or damaged."
        raise InputError(f"{path} cannot be read as {kind}: {cause}. {remedy}") from error


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Say which file or scene an error is about, where the code that raises it cannot know."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error
