import os
import subprocess
import sys
import tomllib

import pytest
from helpers import CHECKOUT, PROGRAM, taskmill

INTERRUPTED_QUERY = """
import os, signal, sys, threading
import duckdb
from taskmill.cli import commands, main

def long_query():
    if sys.argv[1:]:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    connection = duckdb.connect()
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGTERM]).start()
    connection.execute("set threads = 1; select sum(hash(range)) from range(1000000000000)")

commands.app = long_query
main.main()
"""


@pytest.mark.parametrize("taken_over", [False, True])
def test_a_signal_in_the_middle_of_a_commands_own_query_is_no_fault(taken_over):
    command = [sys.executable, "-P", "-c", INTERRUPTED_QUERY, *["as Prefect does"] * taken_over]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (130, "")


def test_output_is_whole_under_a_locale_that_lacks_its_characters(built):
    command = [PROGRAM, "sql", "select chr(233) || chr(8594) as a", "-w", built.root]
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run(command, capture_output=True, env=os.environ | locale, timeout=120)
    assert done.stdout.decode().split()[-1:] == ["é→"], done.stderr


def test_the_version_is_printed():
    declared = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["version"]
    done = taskmill("--version")
    assert (done.returncode, done.stdout) == (0, f"taskmill {declared}\n")
