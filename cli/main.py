"""The entry point. It turns every error into a message and an exit status."""

import gc
import io
import os
import signal
import sys
import traceback

from ..warehouse.errors import TaskmillError
from .commands import app
from .terminal import complain


def main() -> None:
    gc.set_threshold(50_000)  # syntax trees are many small objects, and next to none is garbage
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(out := sys.stdout, io.TextIOWrapper) and out.encoding.lower() != "utf-8":
        # Under another locale, a file still gets every character, and a terminal what it can show.
        out.reconfigure(encoding=None if out.isatty() else "utf-8", errors="backslashreplace")
    try:
        app()
    except TaskmillError as error:
        complain(str(error))
        sys.exit(error.exit_code)
    except OSError as error:
        place = f" {error.filename}" if error.filename else ""
        complain(
            f"Cannot use{place}: {error.strerror or error}. Check its permissions and the disk."
        )
        sys.exit(3)
    except Exception as error:
        if isinstance(error, RuntimeError) and str(error) == "Query interrupted":
            sys.exit(130)  # that is how DuckDB reports Ctrl-C
        if os.environ.get("TASKMILL_DEBUG"):
            traceback.print_exc()
        complain(
            f"A fault in taskmill: {type(error).__name__}: {error}\n"
            "What was stored is safe. Set TASKMILL_DEBUG=1 for a traceback to report."
        )
        sys.exit(3)
    finally:
        gc.freeze()  # or Python spends a third of a second on freeing memory as it exits
