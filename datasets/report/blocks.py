"""The data that the page opens on demand: JSON, gzipped, as base64, within a number of bytes."""

import base64
import gzip
import html
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TextIO

# Large enough to compress well, and small enough to be opened without a pause.
_DETAIL_CHARACTERS = 160_000


@dataclass(frozen=True)
class Block:
    markup: str  # all ASCII, so its length is its size
    count: int


def list_block(name: str, columns: dict[str, list[Any]]) -> Block:
    """By column, since like values compress better side by side."""
    count = len(next(iter(columns.values())))
    return Block(_element(f'data-list="{name}"', _json(columns)), count)


def detail_blocks(name: str, items: Iterable[tuple[str, Any]]) -> Iterator[Block]:
    """Each names its ids in the open, so that only the one that is wanted need be unpacked."""
    texts: dict[str, str] = {}
    size = 0

    def block() -> Block:
        ids = html.escape(json.dumps(list(texts), separators=(",", ":")), quote=False)
        ids = ids.replace("'", "&#39;")
        attributes = f"data-details=\"{name}\" data-ids='{ids}'"
        return Block(_element(attributes, f"[{','.join(texts.values())}]"), len(texts))

    for key, item in items:
        texts[key] = _json(item)
        size += len(texts[key])
        if size > _DETAIL_CHARACTERS:
            yield block()
            texts, size = {}, 0
    if texts:
        yield block()


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _element(attributes: str, text: str) -> str:
    packed = base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()
    return f'<script type="application/gzip" {attributes}>{packed}</script>\n'


class Queue:
    """Blocks in order of worth. One that does not fit waits for the next share of room."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        self._blocks = iter(blocks)
        self._next: Block | None = None

    def take(self, room: int) -> Block | None:
        self._next = self._next or next(self._blocks, None)
        if self._next is None or len(self._next.markup) > room:
            return None
        block, self._next = self._next, None
        return block


class Spool:
    def __init__(self, file: TextIO, room: int) -> None:
        self._file, self.room = file, room

    def fill(self, queue: Queue, share: float) -> int:
        """Writes blocks into that share of the room that is left, and says how many rows."""
        floor, rows = int(self.room * (1 - share)), 0
        while block := queue.take(self.room - floor):
            self.room -= self._file.write(block.markup)
            rows += block.count
        return rows
