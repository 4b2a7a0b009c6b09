"""The images of one export: their build contexts, their names, and the script that builds them."""

import json
import re
import shlex
from collections.abc import Sequence
from pathlib import PurePosixPath

from ....environments.sandboxes.base import GUEST, library_names
from ....environments.sandboxes.images import base_name
from ....environments.sandboxes.users import USERS
from ....environments.trees import File, Tree, tree_id
from ....environments.workbench import Workbench
from ....verifiers.portable.main import GRADER, SITE
from ....verifiers.portable.submissions import TREE
from ....warehouse.errors import BadInput
from ...pages import render
from ..job import Job
from .archives import Shelf, text
from .contents import LINKS, environment_archive

SCRIPT = "build-images.sh"
# An image that is missing is then asked of this machine, and never of a public registry.
LOCAL_PREFIX = "localhost/taskmill/"

_PART = r"[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*"
_REPOSITORY = re.compile(rf"([a-zA-Z0-9][a-zA-Z0-9.-]*(:\d+)?/)?{_PART}(/{_PART})*")


class Images:
    """With `named`, an environment has an image of its own, from which its tasks' images start.

    Otherwise each build context is whole, and repeats the environment's part.
    """

    def __init__(self, job: Job, *, named: bool) -> None:
        self.shelf, self.named = Shelf(job.folder), named
        self._base, self._prefix = job.runtime.base_image, job.options.image_prefix or LOCAL_PREFIX
        if not _REPOSITORY.fullmatch(f"{self._prefix}x"):
            raise BadInput(
                f"No image's name can begin with {self._prefix!r}. Give --image-prefix a registry "
                "and a path in lower case, such as registry.example.com/team/."
            )
        self._archives: dict[str, File] = {}
        self._steps: dict[str, Sequence[str]] = {}

    def context(self, bench: Workbench, steps: str, files: Tree) -> Tree:
        """For an image with these Dockerfile steps after the environment's, and their files."""
        if bench.folder.name not in self._archives:
            self._archives[bench.folder.name] = environment_archive(bench)
        shared = {
            "Dockerfile": text(self._environment_steps(bench)),
            "environment.tar.gz": self._archives[bench.folder.name],
            "installed.py": File((GUEST / "installed.py").read_bytes()),
        }
        if not self.named:
            recipe = f"{shared['Dockerfile'].data.decode()}\n{steps}"
            return {**shared, **files, "Dockerfile": text(recipe)}
        repo_id, folder = bench.environment.repo_id, f"images/{tree_id(shared)}"
        if self._name(repo_id, "environment", tree_id(shared)) not in self._steps:
            self.shelf.put(folder, shared)
        name = self.add(repo_id, "environment", folder, shared)
        return {**files, "Dockerfile": text(f"FROM {name}\n\n{steps}")}

    def add(self, repo_id: str, role: str, folder: str, context: Tree) -> str:
        """Has the script build the context that lies in this folder. The name follows its bytes."""
        name = self._name(repo_id, role, tree_id(context))
        self._steps.setdefault(name, ("build", name, folder))
        return name

    def imported(self, repo_id: str, image_id: str) -> str:
        """Has the script name an image of this machine's engine, since `FROM` takes no id."""
        name = self._name(repo_id, "imported", image_id.rpartition(":")[2][:16])
        self._steps.setdefault(name, ("tag", name, image_id))
        return name

    def write_script(self) -> None:
        if self._steps:
            lines = [shlex.join(step) for step in self._steps.values()]
            self.shelf.put("", {SCRIPT: text(render("packing/build-images.sh", lines=lines))})

    def _name(self, repo_id: str, role: str, digest: str) -> str:
        """A repository's images are tags of one name, so that a registry keeps a layer once."""
        return f"{self._prefix}{slug(repo_id)}:{role}-{digest}"

    def _environment_steps(self, bench: Workbench) -> str:
        environment = bench.environment
        roots = [str(PurePosixPath(TREE, root)) for root in bench.import_roots]
        names = [PurePosixPath(name).name for name in library_names(environment)]
        return render(
            "packing/environment.Dockerfile",
            base=base_name(self._base, environment.python),
            python=f"python{environment.python}",
            users=USERS,
            scrubbing=json.dumps(["/opt/runtime/bin/python", "-I", "/opt/installed.py", *names]),
            search_path=re.sub(r'[\\"$]', r"\\\g<0>", ":".join([*roots, SITE])),
        )


def steps(template: str, **values: object) -> str:
    """Part of a Dockerfile."""
    return render(f"packing/{template}.Dockerfile", grader=GRADER, links=LINKS, **values)


def slug(name: str) -> str:
    """Fit for a folder, an image, a container and a Harbor task."""
    return re.sub("[^a-z0-9]+", "-", name.lower())[:40].strip("-") or "task"
