import subprocess
from pathlib import Path

import pytest

from taskmill.environments import guest
from taskmill.environments.interpreters import find_python

PROGRAM = """
import sys
sys.path.append(sys.argv[1])
from guest.supervisor import _warm_up
_warm_up(["_asyncio", "asyncio"])
import asyncio
print(asyncio.run(asyncio.wait_for(asyncio.sleep(0, "slept"), 600)))
"""


@pytest.mark.parametrize("version", ["3.11", "3.12", "3.13"])
def test_asyncio_works_in_a_warm_worker(version):
    if not (python := find_python(version)):
        pytest.skip(f"Python {version} is not installed")
    command = [python, "-IB", "-c", PROGRAM, Path(guest.__file__).parents[1]]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "slept\n"
