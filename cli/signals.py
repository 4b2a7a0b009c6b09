"""Ctrl-C and its like. The first lets the command tidy up, and a second ends it at once."""

import os
import signal
import time
from contextlib import suppress

INTERRUPTED = 130
_ECHO_SECONDS = 0.3  # `timeout` and `uv run` pass on a signal that the whole group got


class Interruption:
    def __init__(self) -> None:
        self._since: float | None = None
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under `nohup`
                signal.signal(number, self._receive)

    @property
    def has_come(self) -> bool:
        return self._since is not None

    def _receive(self, *_: object) -> None:
        if self._since is None:
            self._since = time.monotonic()
            raise KeyboardInterrupt
        if time.monotonic() > self._since + _ECHO_SECONDS:
            # It is as safe as a kill. The streams may be in use, so they are gone round.
            with suppress(OSError):
                os.write(2, b"\ntaskmill: Stopped at once. What was stored is safe.\n")
            os._exit(INTERRUPTED)


def leave_ctrl_c_to_asyncio() -> None:
    """It cancels its tasks in good order, but only if it finds Python's own handler."""
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
