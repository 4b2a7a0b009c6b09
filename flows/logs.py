"""Keeps Prefect's logs off the terminal, and sends taskmill's to Prefect's UI."""

import contextvars
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import RotatingFileHandler
from pathlib import Path

from ..api.context import log

_MAX_BYTES, _SECONDS_BETWEEN_PROGRESS = 10 << 20, 60


@contextmanager
def prefect_logs_in(path: Path) -> Iterator[None]:
    """What Prefect would print goes to a file. What it sends to its server still goes there."""
    path.parent.mkdir(exist_ok=True)
    file = RotatingFileHandler(path, maxBytes=_MAX_BYTES, backupCount=1, encoding="utf-8")
    file.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s %(message)s"))
    root = logging.getLogger()
    before = root.handlers
    root.handlers = [file]
    try:
        yield
    finally:
        root.handlers = before
        file.close()


@contextmanager
def logs_to_prefect() -> Iterator[None]:
    """Inside a flow run."""
    forwarder, level, propagates = _Forwarder(), log.level, log.propagate
    log.addHandler(forwarder)
    log.setLevel(logging.INFO)
    log.propagate = False  # or Prefect's console would get each line twice
    try:
        yield
    finally:
        log.removeHandler(forwarder)
        log.setLevel(level)
        log.propagate = propagates


class _Forwarder(logging.Handler):
    def __init__(self) -> None:
        from prefect.logging import get_run_logger

        super().__init__()
        self._logger, self._last = get_run_logger(), time.monotonic()
        # A plain thread lacks Prefect's settings, and would have it start a server of its own.
        self._context = contextvars.copy_context()

    def emit(self, record: logging.LogRecord) -> None:
        is_progress = record.levelno <= logging.INFO and not getattr(record, "lasting", False)
        if not is_progress or time.monotonic() > self._last + _SECONDS_BETWEEN_PROGRESS:
            self._context.copy().run(self._logger.log, record.levelno, "%s", record.getMessage())
            self._last = time.monotonic()
