"""Results to stdout and progress to stderr. Text from repositories stays text."""

import dataclasses
import json
import logging
import re
import shutil
import sys
import time
from typing import Any

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SECONDS_BETWEEN_LINES = 10


def harmless(text: str) -> str:
    """Control codes are shown rather than obeyed."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def say(text: str) -> None:
    _PROGRESS.clear()
    print(harmless(text))


def complain(text: str) -> None:
    _PROGRESS.clear()
    print(harmless(f"taskmill: {text}"), file=sys.stderr)


def say_json(value: Any) -> None:
    _PROGRESS.clear()
    print(json.dumps(value, indent=2, default=_plain))


def _plain(value: Any) -> Any:
    """A result's properties, such as `success`, are part of it."""
    if not dataclasses.is_dataclass(value):
        return str(value)
    names = [field.name for field in dataclasses.fields(value)]
    names += [name for name, item in vars(type(value)).items() if isinstance(item, property)]
    return {name: getattr(value, name) for name in names}


class _Progress(logging.Handler):
    """On a terminal, one line that is rewritten. In a log file, a line every few seconds."""

    def __init__(self) -> None:
        super().__init__()
        self._showing, self._topic, self._last = False, "", 0.0

    def emit(self, record: logging.LogRecord) -> None:
        text = harmless(record.getMessage())
        self.clear()
        if record.levelno > logging.INFO or getattr(record, "lasting", False):
            print(text, file=sys.stderr)
        elif sys.stderr.isatty():
            width = max(20, shutil.get_terminal_size().columns) - 1
            print(text[:width], end="", file=sys.stderr, flush=True)
            self._showing = True
        elif text[:7] != self._topic or time.monotonic() > self._last + _SECONDS_BETWEEN_LINES:
            print(text, file=sys.stderr)
            self._topic, self._last = text[:7], time.monotonic()

    def clear(self) -> None:
        if self._showing:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
            self._showing = False


_PROGRESS = _Progress()


def show_progress() -> None:
    logger = logging.getLogger("taskmill")
    logger.handlers, logger.propagate = [_PROGRESS], False
    logger.setLevel(logging.INFO)
