"""What this package raises for input it cannot use."""

from collections.abc import Collection
from difflib import get_close_matches


class ModelError(Exception):
    """A bundle, a signal or a training set does not suit the job. Exit code 2."""


def suggestion(name: str, known: Collection[str]) -> str:
    """The remedy for a name that is not among the known ones."""
    near = get_close_matches(name, known, n=1)
    return f"did you mean {near[0]}?" if near else f"use one of {', '.join(known)}"
