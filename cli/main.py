"""The entry point. It turns every error into a message and an exit status."""

import gc
import io
import sys
from contextlib import suppress

from ..environments.stopping import stopping
from . import failures
from .signals import INTERRUPTED, Interruption
from .terminal import complain


def main() -> None:
    gc.set_threshold(50_000)  # syntax trees are many small objects, and next to none is garbage
    interruption = Interruption()
    if isinstance(out := sys.stdout, io.TextIOWrapper) and out.encoding.lower() != "utf-8":
        # Under another locale, a file still gets every character, and a terminal what it can show.
        out.reconfigure(encoding=None if out.isatty() else "utf-8", errors="backslashreplace")
    try:
        try:
            _run()
        except Exception as error:
            # DuckDB, and a module that is being imported, turn Ctrl-C into errors of their own.
            # Prefect takes SIGTERM before we see it.
            if interruption.has_come or repr(error) == "RuntimeError('Query interrupted')":
                raise KeyboardInterrupt from None
            _fail(error)
    except KeyboardInterrupt:
        stopping.set()
        if failures.workspace:
            _tell("Interrupted. What was stored is safe, and the same command resumes.")
        sys.exit(INTERRUPTED)
    finally:
        gc.freeze()  # or Python spends a third of a second on freeing memory as it exits


def _run() -> None:
    from .commands import app  # only now, so that an early Ctrl-C is a quiet one too

    try:
        app()
    except SystemExit as ending:
        if ending.code == INTERRUPTED:
            raise KeyboardInterrupt from None
        with suppress(BrokenPipeError):
            print(end="", flush=True)  # as it exits, Python would only grumble at a full disk
        raise


def _fail(error: Exception) -> None:
    stopping.set()
    message, status = failures.explain(error)
    _tell(message)
    with suppress(OSError, AttributeError):  # or Python tries again to write what has failed
        sys.stdout.close()
    sys.exit(status)


def _tell(message: str) -> None:
    with suppress(OSError):  # its terminal has gone, or its log lies on the full disk
        complain(message)
