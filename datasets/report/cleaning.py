"""Makes stored text fit to be mailed: no local paths, no secrets, and no invisible controls."""

import os
import re
import sys
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

_MASK = "[secret]"
# How each begins, which is looked for far faster than a pattern, and what follows that.
_SECRETS = {
    start: re.compile(f"(?<={re.escape(start)}){rest}")
    for start, rest in {
        "://": r"[^\s/?#@\"'<>]{1,400}(?=@)",
        "Bearer ": r"[\w.~+/=-]{20,}",
        "sk-": r"(?<![\w-]sk-)[\w-]{20,}",
        **dict.fromkeys(("ghp_", "gho_", "ghs_", "hf_"), r"[A-Za-z0-9]{30,}"),
        **dict.fromkeys(("github_pat_", "glpat-", "xoxb-", "xoxp-"), r"[\w-]{20,}"),
        "AKIA": r"[A-Z0-9]{16}",
        "PRIVATE KEY-----": r"(?:[A-Za-z0-9+/=\s]|\\n){40,}",
    }.items()
}
_SECRET_NAME = re.compile(r"(?i)(key|token|secret|password|webhook)$")
_SHORTEST_SECRET = 8  # masking a shorter value would spoil ordinary words
_HIDDEN = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069"
    r"\ud800-\udfff\r](?<!\r(?=\n))"
)
_FOLDERS = re.compile(r"(?<![\w/:.~>-])(?:file://)?(?:/[^\s/:'\"`]+)+/(?=[^\s/])")


class Cleaner:
    def __init__(self, places: Mapping[str, str], key_variables: Iterable[str] = ()) -> None:
        """`places` are local folders, each with what to call it."""
        known = {str(Path.home()): "~", sys.prefix: "<python>", **places}
        self._places = [
            (path, re.compile(rf"(?<![\w.-]){re.escape(path)}(?![\w-])"), known[path])
            for path in sorted(known, key=len, reverse=True)
            if len(path) > 1
        ]
        names = {*key_variables, *filter(_SECRET_NAME.search, os.environ)}
        values = {os.environ.get(name, "") for name in names}
        self._values = sorted((v for v in values if len(v) >= _SHORTEST_SECRET), key=len)[::-1]

    def text(self, text: str, most: int | None = None) -> str:
        """Of a text with over `most` characters, the middle is left out."""
        if len(text) >= _SHORTEST_SECRET or "/" in text:
            for value in self._values:
                text = text.replace(value, _MASK)
            for start, pattern in _SECRETS.items():
                if start in text:
                    text = pattern.sub(_MASK, text)
            for path, pattern, name in self._places:
                if path in text:
                    text = pattern.sub(name.replace("\\", r"\\"), text)
        if most and len(text) > most:
            end = most // 3
            text = f"{text[: most - end]}\n[… the middle is left out …]\n{text[-end:]}"
        return text if text.isprintable() else _HIDDEN.sub(_visible, text)

    def start(self, text: str, most: int) -> str:
        text = self.text(text)
        return text if len(text) <= most else f"{text[:most]}…"

    def value(self, value: Any, most: int | None = None) -> Any:
        """For JSON: all text within it is cleaned, and fields that are unknown are dropped."""
        if isinstance(value, str):
            return self.text(value, most)
        if isinstance(value, dict):
            return {k: self.value(v, most) for k, v in value.items() if v is not None}
        if isinstance(value, list | tuple):
            return [self.value(each, most) for each in value]
        if isinstance(value, datetime):
            return moment(value)
        if isinstance(value, float):
            return float(f"{value:.6g}") if abs(value) < float("inf") else None
        return value


def without_folders(message: str) -> str:
    """For a message about this machine, in which any path is a local one."""
    return _FOLDERS.sub("…/", message)


def moment(when: datetime) -> str:
    return when.astimezone(UTC).strftime("%Y-%m-%d %H:%M UTC")


def _visible(found: re.Match[str]) -> str:
    code = ord(found[0])
    return chr(0x2400 + code) if code < 0x20 else f"⟨U+{code:04X}⟩"
