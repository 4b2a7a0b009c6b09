"""Grades what an agent left, as root in a container of an exported image."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...environments.sandboxes.base import RUNTIME_INSIDE, SCRATCH_INSIDE
from ...environments.sandboxes.users import UserSandbox
from .bundles import Bundle
from .judging import Place, judge
from .reports import describe, status_lines, write_reward
from .submissions import ARCHIVE, TREE

GRADER, SITE, COMPILED = "/opt/grader", "/opt/site", "/opt/compiled"
# The expected values, the reward, and what a harness leaves open to all users.
_PRIVATE = (
    *(GRADER, TREE, os.path.dirname(ARCHIVE), "/reply", "/home/agent", "/dev/mqueue"),
    *("/tests", "/solution", "/logs", "/eval.sh"),
)


def main(harness: str, bundle_path: str, start: str) -> int:
    bundle = Bundle.unpack(Path(bundle_path).read_bytes())
    sandbox, workdir = UserSandbox(), bundle.environment and bundle.environment.workdir
    if bundle.environment is not None:
        if problem := sandbox.problem():
            raise SystemExit(f"The grader cannot start. {problem}")
        for path in _PRIVATE:
            with suppress(FileNotFoundError):
                os.chmod(path, 0o700)
    # Not in /tmp, which a sandbox clears.
    with tempfile.TemporaryDirectory(dir=GRADER) as private, _leading_to_sandbox(workdir):
        tempfile.tempdir = private
        place = Place(sandbox, Path(RUNTIME_INSIDE), Path(SITE), Path(private), Path(COMPILED))
        judged = judge(bundle, Path(start), Path(ARCHIVE), place)
    print(describe(judged))
    if harness == "harbor":
        write_reward(judged, Path("/logs/verifier"))
    else:
        print(*status_lines(judged, bundle.verifier), sep="\n")
    return {True: 0, False: 1, None: 3}[judged.success]


@contextmanager
def _leading_to_sandbox(workdir: str | None) -> Iterator[None]:
    """An image's installed packages may name its working folder. The agent's tree waits aside."""
    if workdir is None or not os.path.exists(workdir):
        yield
        return
    os.chdir("/")
    subprocess.run(["mv", "-T", workdir, aside := f"{GRADER}/left"], check=True)
    os.symlink(f"{SCRATCH_INSIDE}/repo", workdir)
    try:
        yield
    finally:
        os.remove(workdir)
        subprocess.run(["mv", "-T", aside, workdir], check=True)
