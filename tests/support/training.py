"""A workspace made ready for training, and its gym behind a server on loopback."""

import contextlib
import json
import threading

from helpers import copy_of, eventually

from taskmill.api.live.service import listen, server_for, url_of

LOW = "low:turns=4,tokens=300,reply_tokens=200"


def priced(workspace, folder, **sections):
    """A token costs 1 millionth of a dollar to read and 10 to write, and low lambda is 20."""
    copy = copy_of(workspace, folder, split={"held_out": 0.0}, **sections)
    copy.add_checkpoint("base", prompt_price=1, output_price=10, efforts=[LOW])
    return copy


def adding(n):
    return f"```python\ndef add(x):\n    return x + {n}\n```"


def calling(tool, **arguments):
    return [{"type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}]


def applying(patch):
    return f"git apply <<'END'\n{patch.decode()}END"


@contextlib.contextmanager
def served(gym, token=None, port=0, max_bytes=1 << 20):
    with listen("127.0.0.1", port, token) as listener:
        server, url = server_for(gym, token, max_bytes, 64), url_of(listener)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            assert eventually(lambda: server.started)
            yield url
        finally:
            server.should_exit = True
            thread.join()
