"""For a grader that is root in another harness's container, where it can make no namespace.

Code runs as a user of its own, who owns nothing. An exported image has two such users, since a
grading can have two sandboxes open. The network and the limit on disk are the harness's concern.
"""

import os
import pwd
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from ...warehouse.errors import Fault
from .base import COMMAND_INSIDE, RUNTIME_INSIDE, SCRATCH_INSIDE, Channel, Plan, spawn

USERS = {"taskmill-sandbox": 61001, "taskmill-sandbox-2": 61002}
_WRITABLE = ("/tmp", "/dev/shm")
_VARIABLES = {"PATH": "/usr/bin:/bin"}


class UserSandbox:
    name = "container"
    isolated = True

    def __init__(self) -> None:
        self._free = list(USERS.values())

    def problem(self) -> str | None:
        """All of a user's processes are ended, so it must be one that was made for this."""
        known = {user.pw_name: user.pw_uid for user in pwd.getpwall()}
        if not USERS.items() <= known.items():
            return "It runs only in an image that a taskmill export has built."
        return None if os.geteuid() == 0 else "The verifier must be started as root."

    def trial(self) -> str | None:
        return None

    @contextmanager
    def start(self, plan: Plan) -> Iterator[Channel]:
        if problem := self.problem() or (None if self._free else "Both of its users are busy."):
            raise Fault(f"The {self.name} sandbox did not start. {problem}")
        user = self._free.pop(0)
        scratch = SCRATCH_INSIDE + ("" if self._free else "-2")
        try:
            os.mkdir(scratch, 0o700)
            os.chown(scratch, user, user)
            variables = plan.variables(RUNTIME_INSIDE, scratch)
            with spawn([*_as(user), *COMMAND_INSIDE], variables, scratch) as channel:
                yield channel
        finally:
            _sweep(user)
            self._free = sorted([user, *self._free])


def _as(user: int) -> list[str]:
    return ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", "--no-new-privs"]


def _sweep(user: int) -> None:
    """The supervisor is not process 1 here, so a job can end it and leave things behind."""
    ending = [*_as(user), "sh", "-c", "kill -9 -1; exit 0"]
    # What is being ended can end this too.
    while subprocess.run(ending, env=_VARIABLES, capture_output=True).returncode < 0:
        continue
    subprocess.run([*_as(user), "ipcrm", "--all"], env=_VARIABLES, capture_output=True)
    entries = (entry for folder in _WRITABLE for entry in os.scandir(folder))
    left = [entry.path for entry in entries if entry.stat(follow_symlinks=False).st_uid == user]
    # Unlike Python's own, rm copes with any depth. Its arguments come this way for any number.
    listing = b"\0".join(map(os.fsencode, left))
    subprocess.run(["xargs", "-0", "rm", "-rf", "--"], input=listing, env=_VARIABLES)
