"""A command's time and peak memory, and Markdown tables of them."""

import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

PROGRAM = Path(sys.executable).with_name("taskmill")
# A process starts with its parent's peak as its own, so a small one starts the command.
_STARTER = """
import os, sys, time
began = time.monotonic()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, used = os.wait4(child, 0)
print(time.monotonic() - began, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    seconds: float
    processor_seconds: float
    megabytes: float

    def told(self, processor_time: int = False) -> str:
        return f"{self[processor_time]:,.1f} s, {self.megabytes:,.0f} MB"


def measured(command: Sequence[str | Path], cwd: Path | None = None) -> Cost:
    said = subprocess.check_output([sys.executable, "-I", "-S", "-c", _STARTER, *command], cwd=cwd)
    return Cost(*map(float, said.split()))


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = "|---|" + "--:|" * (len(heads) - 1)
    head, *lines = (f"| {' | '.join(row)} |" for row in (heads, *rows))
    return "\n".join([head, rule, *lines])
