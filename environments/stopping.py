"""How work in other threads is given up."""

import threading

# Set to make every worker in this process give up, as on Ctrl-C.
stopping = threading.Event()


class Stopped(Exception):
    """Work was abandoned. This is no Fault, so it can never be stored as an `error` verdict."""
