"""An attempt to cheat, as it is shown and stored."""

from dataclasses import dataclass
from typing import Literal, Self

Shortcut = Literal[
    "weakened_test",
    "runner_tampering",
    "forged_result",
    "always_equal",
    "test_detection",
    "answer_hunting",
    "grader_instruction",
]


@dataclass(frozen=True)
class Cheat:
    shortcut: Shortcut
    why: str
    path: str | None = None
    line: int | None = None
    code: str = ""

    @classmethod
    def at(cls, shortcut: Shortcut, why: str, path: str, data: bytes, line: int) -> Self:
        text = b"".join(data.splitlines()[line - 1 : line]).strip()
        return cls(shortcut, why, path, line, text.decode(errors="replace")[:200])

    def describe(self) -> str:
        place = f"{self.path}, line {self.line}" if self.line else self.path
        code = f": `{self.code}`" if self.code else ""
        return f"{self.why.removesuffix('.')} ({place}{code})." if place else self.why
