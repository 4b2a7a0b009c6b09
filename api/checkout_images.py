"""A checkout's image: the task as an agent finds it, for any harness that can `docker run`."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from ..datasets.exports.packing import parts
from ..datasets.exports.packing.archives import text
from ..datasets.exports.packing.parts import Part
from ..datasets.exports.packing.surveys import desk_path, survey_environment
from ..datasets.pages import render
from ..environments.installers import BuildError
from ..environments.sandboxes.containers import container
from ..environments.sandboxes.dockerfiles import build_dockerfile
from ..environments.sandboxes.engine import BASE_LABEL, LABEL, REPO_LABEL, engine
from ..environments.sandboxes.fetching import Image
from ..environments.sandboxes.images import base_name, image_id, plain_name
from ..environments.sandboxes.own_image import ImageSandbox
from ..environments.trees import Tree, tree_id
from ..environments.workbench import Workbench
from ..verifiers.in_image import ImageProblem
from ..verifiers.portable.submissions import TREE
from ..verifiers.problems import Problem
from ..warehouse.errors import Fault
from ..warehouse.ids import digest
from ..warehouse.layout import locked
from .context import Context, log

_SERVICES = "/opt/start-services"
_SECONDS = 600
_VERSION = 1  # of what `_commit` does to an imported image


@dataclass(frozen=True)
class AgentImage:
    name: str
    workdir: str
    start_command: str | None
    diff_command: str | None  # None without a repository


def make_image(context: Context, problem: Problem | ImageProblem, shown: Tree) -> AgentImage:
    """Its name follows what goes into it, so it is made once."""
    task = problem.task
    if isinstance(problem, Problem):
        name, has_services = _build(context, problem.bench, shown), problem.bench.environment.start
    else:
        key = digest(_VERSION, task.image, task.task_id, tree_id(shown))
        name = _once(context, task.repo_id, f"task-{key}", partial(_commit, problem, shown))
        has_services = ()
    with container(name, None, context.limits, 2 * _SECONDS) as box:
        status, head = box.run("git rev-parse HEAD", 60)
        if has_services and (ran := box.run(_SERVICES, _SECONDS))[0] != 0:
            raise Fault(
                f"The services of {task.repo_id} do not start in its image: "
                f"{' '.join(ran[1].split())[-300:]} Give the source an `image` that has them, or "
                "name one in sandbox.docker_image."
            )
    diff = f"git add -A && git --no-pager diff --cached --binary {head.strip()}"
    return AgentImage(
        name, box.workdir, _SERVICES if has_services else None, diff if status == 0 else None
    )


def _build(context: Context, bench: Workbench, shown: Tree) -> str:
    """From the parts that exports are made of. The tasks of an environment share its image."""
    environment, labels = bench.environment, {LABEL: "image", REPO_LABEL: bench.environment.repo_id}

    def build(role: str, part: Part, base: str | None, network: str | None = None) -> str:
        def make(name: str) -> None:
            given = {"labels": labels, "network": network}
            build_dockerfile(part.context, "Dockerfile", name, context.images, **given)

        tag = f"{role}-{digest(base, tree_id(part.context))}"
        return _once(context, environment.repo_id, tag, make)

    services = render(
        "packing/services.sh",
        tree=shlex.quote(tree := environment.workdir or TREE),
        commands=map(shlex.quote, environment.start),
    )
    running = Part(
        parts.steps("checkout", services=environment.start and _SERVICES),
        {"services.sh": text(services)} if environment.start else {},
    )
    own = parts.start(bench, shown) + parts.repository(bench, tree) + running
    try:
        with _environment(context, bench) as (base, shared):
            first = build("environment", shared, base)
            return build("task", Part(f"FROM {first}\n") + own, None, "none")
    except BuildError as error:
        raise Fault(
            f"No image could be built for this task of {environment.repo_id}. "
            f"{str(error).rstrip('.')}. Use a base that has git, and for extensions a compiler, "
            "in sandbox.docker_image or the source's `image`. Or check it out with --no-image."
        ) from None


@contextmanager
def _environment(context: Context, bench: Workbench) -> Iterator[tuple[str, Part]]:
    """With the id of its base. An image that is built on a scrubbed one inherits its labels."""
    if isinstance(bench.sandbox, ImageSandbox):
        with bench.sandbox.prepared(bench.plan({})) as name:
            part = parts.own_environment(bench, name, survey_environment(bench), is_exported=False)
            yield bench.environment.image or "", part
    else:
        name = base_name(context.settings.sandbox.docker_image, bench.environment.python)
        found = context.images.find([name], name)
        yield found.id, parts.built_environment(bench, name, f"{LABEL}=image")


def _commit(problem: ImageProblem, shown: Tree, name: str) -> None:
    task = problem.task
    with (
        problem.images.using(Image(task.image or "", task.image_digest)) as base,
        problem.started(_SECONDS, shown) as box,
    ):
        path = desk_path(box)
        for command in parts.path_commands(problem, path):
            if (ran := box.run(command, _SECONDS, user="0"))[0] != 0:
                raise Fault(
                    f"The image {task.image} cannot be made fit for an agent, since `{command}` "
                    f"fails in it: {ran[1].strip()} Mend the image, and import the task again."
                )
        labels = {LABEL: "image", REPO_LABEL: task.repo_id, BASE_LABEL: base}
        box.commit(name, labels, Env=[f"PATH={path}"], StopSignal="SIGKILL")


def _once(context: Context, repo_id: str, tag: str, make: Callable[[str], None]) -> str:
    name = f"taskmill/{plain_name(repo_id)}:{tag}"
    with engine() as api, locked(context.layout.cache / "images" / digest(name), wait=True):
        if image_id(api, name) is None:
            log.info("Building %s", name)
            make(name)
    return name
