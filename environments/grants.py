"""What the build in hand may see of the user's secrets."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Grant:
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    withheld: frozenset[str] = frozenset()  # the names of other sources' secrets
    # Each form that a secret may take in a file or a message, with the secret's name.
    traces: Mapping[str, str] = field(default_factory=dict, repr=False)

    def applied_to(self, variables: Mapping[str, str]) -> dict[str, str]:
        return {n: v for n, v in variables.items() if n not in self.withheld} | {**self.variables}

    def redact(self, text: str) -> str:
        for trace in sorted(self.traces, key=len, reverse=True):
            text = text.replace(trace, f"${{{self.traces[trace]}}}")
        return text


_current: ContextVar[Grant | None] = ContextVar("grant", default=None)


def current_grant() -> Grant:
    return _current.get() or Grant()


@contextmanager
def granted(grant: Grant) -> Iterator[None]:
    """For every tool that this thread starts meanwhile."""
    token = _current.set(grant)
    try:
        yield
    finally:
        _current.reset(token)
