"""The images of one export: their build contexts, their names, and the script that builds them."""

import re
import shlex
from collections.abc import Sequence

from ....environments.sandboxes.images import base_name
from ....environments.trees import Tree, tree_id
from ....environments.workbench import Workbench
from ....warehouse.errors import BadInput
from ...pages import render
from ..job import Job
from .archives import TreeWriter, text
from .parts import Part, built_environment, own_environment
from .surveys import Survey

SCRIPT = "build-images.sh"
LOCAL_IMAGE = f"its image is on this machine's engine, and {SCRIPT} must be run there"
# An image that is missing is then asked of this machine, and never of a public registry.
LOCAL_PREFIX = "localhost/taskmill/"

_PART = r"[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*"
_REPOSITORY = re.compile(rf"([a-zA-Z0-9][a-zA-Z0-9.-]*(:\d+)?/)?{_PART}(/{_PART})*")


class Images:
    """With `named`, an environment has an image of its own, from which its tasks' images start.

    Otherwise each build context is whole, and repeats the environment's part.
    """

    def __init__(self, job: Job, *, named: bool) -> None:
        self.writer, self.named = TreeWriter(job.folder), named
        self._base, self._prefix = job.runtime.base_image, job.options.image_prefix or LOCAL_PREFIX
        if not _REPOSITORY.fullmatch(f"{self._prefix}x"):
            raise BadInput(
                f"No image's name can begin with {self._prefix!r}. Give --image-prefix a registry "
                "and a path in lower case, such as registry.example.com/team/."
            )
        self._environments: dict[tuple[object, ...], Part] = {}
        self._steps: dict[str, Sequence[str]] = {}

    def context(self, bench: Workbench, survey: Survey | None, own: Part) -> Tree:
        """For an image with this part after the environment's."""
        shared, repo_id = self._environment(bench, survey), bench.environment.repo_id
        if not self.named:
            return (shared + Part("\n") + own).context
        folder = f"images/{(digest := tree_id(shared.context))}"
        if self._name(repo_id, "environment", digest) not in self._steps:
            self.writer.put(folder, shared.context)
        name = self.add(repo_id, "environment", folder, shared.context)
        return (Part(f"FROM {name}\n\n") + own).context

    def add(self, repo_id: str, role: str, folder: str, context: Tree) -> str:
        """Has the script build the context that lies in this folder. The name follows its bytes."""
        name = self._name(repo_id, role, tree_id(context))
        self._steps.setdefault(name, ("build", name, folder))
        return name

    def imported(self, repo_id: str, image: str) -> str:
        """Has the script name an image of this machine's engine, in which tasks run as it is."""
        name = self._name(repo_id, "imported", image.rpartition(":")[2][:16])
        self._steps.setdefault(name, ("tag", name, image))
        return name

    def base(self, repo_id: str, image: str) -> str:
        """The same for one that others start from, since `FROM` takes no id."""
        name = f"{LOCAL_PREFIX}{slug(repo_id)}:base-{image.rpartition(':')[2][:16]}"
        self._steps.setdefault(name, ("base", name, image))
        return name

    def write_script(self) -> None:
        if self._steps:
            lines = [shlex.join(step) for step in self._steps.values()]
            self.writer.put("", {SCRIPT: text(render("packing/build-images.sh", lines=lines))})

    def _name(self, repo_id: str, role: str, digest: str) -> str:
        """A repository's images are tags of one name, so that a registry keeps a layer once."""
        return f"{self._prefix}{slug(repo_id)}:{role}-{digest}"

    def _environment(self, bench: Workbench, survey: Survey | None) -> Part:
        environment = bench.environment
        if (key := (bench.folder.name, *environment.packages)) not in self._environments:
            if survey:
                base = self.base(environment.repo_id, survey.image)
                part = own_environment(bench, base, survey, is_exported=True)
            else:
                part = built_environment(bench, base_name(self._base, environment.python))
            self._environments[key] = part
        return self._environments[key]


def slug(name: str) -> str:
    """Fit for a folder, an image, a container and a Harbor task."""
    return re.sub("[^a-z0-9]+", "-", name.lower())[:40].strip("-") or "task"
