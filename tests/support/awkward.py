"""A repository with a C extension, a database and a private dependency, and its private index."""

import base64
import functools
import http.server
import io
import os
import threading
import zipfile
from contextlib import contextmanager
from pathlib import Path

import pyarrow.parquet as pq
from histories import commit

from taskmill.environments.trees import read_tree, write_tree

LEDGER = Path(__file__).parent / "ledger"
PASSWORD = "h0rse/b@ttery+staple"
# Debian's, which has a C compiler, Python's headers and PostgreSQL.
BUILD_IMAGE = os.environ.get("TASKMILL_TEST_BUILD_IMAGE")

DIGITS = "csrc/digits.c"
FIX = ("    for (; number;", "    number = labs(number);\n    for (; number;")
FIX_TESTS = """

def test_check_digit_of_a_refund():
    assert check_digit(-58) == 3
    assert check_digit(-7) == 7
    assert check_digit(-1919) == 0
    assert check_digit(-246) == 2
"""
_POSTGRES = "$(ls -d /usr/lib/postgresql/*/bin | tail -1)"
SERVICES = {
    "start": [
        f'{_POSTGRES}/initdb --no-sync -U ledger "$TMPDIR/db"',
        f'{_POSTGRES}/pg_ctl start -w -D "$TMPDIR/db" -o "-F -k $TMPDIR"',
        'psql "$LEDGER_DATABASE" -c "create table entries (cents int)"',
    ],
    "variables": {"LEDGER_DATABASE": "postgresql://ledger@127.0.0.1/postgres"},
}


def ledger_repository(folder):
    write_tree({p: f for p, f in read_tree(LEDGER).items() if "__pycache__" not in p}, folder)
    commit(folder, "Start", {})
    message = "Give a negative number the check digit of its absolute value"
    commit(folder, message, {DIGITS: FIX, "tests/test_ledger.py": FIX_TESTS})
    return folder


def _wheel():
    data, info = io.BytesIO(), "acme_units-1.0.dist-info"
    with zipfile.ZipFile(data, "w") as wheel:
        wheel.writestr("acme_units.py", "CENTS = 100\n")
        wheel.writestr(
            f"{info}/METADATA", "Metadata-Version: 2.1\nName: acme-units\nVersion: 1.0\n"
        )
        wheel.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr(f"{info}/RECORD", "")
    return data.getvalue()


class _Guarded(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        login = base64.b64encode(f"ci:{PASSWORD}".encode()).decode()
        if self.headers["Authorization"] == f"Basic {login}":
            return super().send_head()
        self.send_response(401)
        self.send_header("WWW-Authenticate", 'Basic realm="private"')
        self.send_header("Content-Length", "0")
        return self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def private_host(folder):
    """Serves the folder, with acme-units in its `simple`. Yields the address for the settings."""
    (folder / "simple/acme-units").mkdir(parents=True)
    (folder / "simple/acme-units/acme_units-1.0-py3-none-any.whl").write_bytes(_wheel())
    handler = functools.partial(_Guarded, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://ci:${{ACME_TOKEN}}@127.0.0.1:{server.server_port}"
        server.shutdown()


def has_password(data):
    forms = (b"h0rse", base64.b64encode(f"ci:{PASSWORD}".encode()))
    return any(form in data for form in forms)


def files_with_password(root):
    found = []
    for path in (Path(top, name) for top, _, names in os.walk(root) for name in names):
        if path.is_file() and not path.is_symlink():
            is_table = path.suffix == ".parquet"
            data = str(pq.read_table(path).to_pylist()).encode() if is_table else path.read_bytes()
            found += [path] * has_password(data)
    return found
