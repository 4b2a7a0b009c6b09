"""The errors that users are meant to read. Each names a cause and a remedy."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

_MOST_LISTED = 30


class TaskmillError(Exception):
    """Base of every error that is shown as a message rather than a traceback."""

    exit_code = 3


class Refused(TaskmillError):
    """The request was understood and the answer is no, as when the quality gate has failed."""

    exit_code = 1


class BadInput(TaskmillError):
    """An argument, a setting or a file is wrong."""

    exit_code = 2


class Fault(TaskmillError):
    """Something went wrong in taskmill or on the machine. Never the solution's doing."""


class Busy(Fault):
    """Another command is writing."""


def unknown_choice(what: str, given: str, choices: Iterable[str]) -> str:
    """The message for a name that is not one of `choices`."""
    names = list(choices)
    nearest = get_close_matches(given, names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"Unknown {what} {given!r}.{hint} Valid values: {listed(names)}."


def listed(names: Sequence[str]) -> str:
    """A long run has thousands of checkpoints."""
    more = f", and {len(names) - _MOST_LISTED} more" * (len(names) > _MOST_LISTED)
    return ", ".join(names[:_MOST_LISTED]) + more
