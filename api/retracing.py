"""Lets a growth that was cut short end with the same tasks as one that was not.

Each batch is planned from what the earlier ones gave. So a growth that starts again first plans as
if nothing of it were stored, and takes the results from its trail in place of the batches. The
trail holds no rows. Without it, growth goes on from the pool as it is, to other tasks.
"""

import json
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ..warehouse.ids import digest
from ..warehouse.layout import Layout, publishing

TRAIL = ".growth-"


@dataclass(frozen=True)
class Step:
    """A batch, or an addition of sources. It is noted before its rows are stored."""

    key: str  # of all that went into it
    admitted: int = 0  # near-duplicates of other batches' tasks included
    tasks: list[str] = field(default_factory=list)
    rejections: list[str] = field(default_factory=list)
    repositories: list[str] = field(default_factory=list)


class Trail:
    """The steps `ahead` were taken before. Their rows are overlooked until they are due."""

    def __init__(self, path: Path | None = None) -> None:
        self._path, self._behind, self.ahead = path, list[Step](), deque[Step]()
        # The last line may have been cut short.
        with suppress(FileNotFoundError, ValueError, TypeError):
            for line in path.read_bytes().splitlines() if path else ():
                self.ahead.append(Step(**json.loads(line)))
        self._is_appendable = False

    def later(self, name: str) -> set[str]:
        """The `tasks`, `rejections` or `repositories` of the steps ahead."""
        return {item for step in self.ahead for item in getattr(step, name)}

    def leads_to(self, keys: Sequence[str]) -> bool:
        """Whether the steps ahead begin as these do."""
        return all(step.key == key for step, key in zip(self.ahead, keys, strict=False))

    def forget(self) -> None:
        self.ahead.clear()
        self._behind.clear()

    def retrace(self) -> Step:
        self._behind.append(self.ahead.popleft())
        return self._behind[-1]

    def note(self, step: Step) -> None:
        """A step that is still ahead was the last, and this is its repeat."""
        self.ahead.clear()
        self._behind.append(step)
        if self._path is None:
            return
        if self._is_appendable:
            with self._path.open("a") as file:
                file.write(_line(step))
        else:
            with publishing(self._path) as draft:
                draft.write_text("".join(map(_line, self._behind)))
            self._is_appendable = True


def _line(step: Step) -> str:
    return f"{json.dumps(asdict(step))}\n"


def trail_file(layout: Layout, *request: object) -> Path:
    return layout.root / f"{TRAIL}{digest(*map(str, request))}"


@contextmanager
def trail_of(layout: Layout, *request: object) -> Iterator[Trail]:
    """Its file is kept unless the block ends without an error."""
    path = trail_file(layout, *request)
    yield Trail(path)
    path.unlink(missing_ok=True)
