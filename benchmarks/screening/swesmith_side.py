"""Has SWE-smith's harness validate patches in a local image. It runs in SWE-smith's virtualenv.

python swesmith_side.py IMAGE PATCHES.json WORKERS
"""

import json
import sys
import time
from dataclasses import dataclass
from functools import partialmethod
from pathlib import Path

from docker.models.containers import Container, ContainerCollection
from swesmith.harness import valid
from swesmith.profiles import registry
from swesmith.profiles.python import PythonProfile


def main(image: str, patches: str, workers: str) -> None:
    @dataclass
    class Local(PythonProfile):
        owner: str = "local"
        repo: str = "library"
        commit: str = "0" * 40
        # Its own command, less the activation of conda.
        test_cmd: str = PythonProfile.test_cmd.rpartition("; ")[2]
        image_name = image

        def _is_repo_private(self) -> bool:
            return False

        def pull_image(self) -> None:
            pass

        def clone(self, dest: str | None = None) -> tuple[str, bool]:
            return self.repo_name, False

    # As it comes, it waits 15 s for each container to ignore a request to stop.
    Container.stop = lambda self, **_: self.kill()
    ContainerCollection.create = partialmethod(ContainerCollection.create, network_mode="none")
    registry.register_profile(Local)
    name = Local().repo_name
    rows = [
        {"instance_id": f"{name}.{number}", "repo": name, "patch": patch}
        for number, patch in enumerate(json.loads(Path(patches).read_text()))
    ]
    Path("rows.json").write_text(json.dumps(rows))
    validate, each, statuses = valid.run_validation, [0.0] * len(rows), [""] * len(rows)

    def timed(row: dict[str, str]) -> dict[str, str]:
        number, began = int(row["instance_id"].rpartition(".")[2]), time.monotonic()
        found = validate(row)
        each[number], statuses[number] = time.monotonic() - began, found["status"]
        return found

    valid.run_validation = timed
    began = time.monotonic()
    valid.main("rows.json", int(workers))
    if unjudged := [n for n, s in enumerate(statuses) if s not in ("timeout", "0_f2p", "1+_f2p")]:
        sys.exit(f"Its harness did not judge the patches {unjudged}.")
    result = {
        "seconds": time.monotonic() - began,
        "each": each,
        "hanging": [number for number, status in enumerate(statuses) if status == "timeout"],
        "failing": statuses.count("1+_f2p"),
    }
    Path("result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
