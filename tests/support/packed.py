"""Writes the formats that run in containers, straight from problems, and runs what they hold."""

import subprocess
import tomllib
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from helpers import BASE_IMAGE, context_of
from pydantic import TypeAdapter

from taskmill.api.terms import terms_of
from taskmill.datasets.exports import FORMATS
from taskmill.datasets.exports.job import Job
from taskmill.datasets.exports.manifest import Options, Runtime
from taskmill.datasets.exports.rows import TaskRow
from taskmill.datasets.terms import Terms
from taskmill.environments.archives import read_tar
from taskmill.environments.sandboxes.containers import container
from taskmill.environments.sandboxes.dockerfiles import build_image
from taskmill.environments.sandboxes.engine import engine
from taskmill.environments.trees import read_tree


@dataclass
class Rows:
    rows: list[TaskRow]

    def task_rows(self):
        return iter(self.rows)


def packed(
    workspace, name, folder, chosen, efforts=("medium",), prefix=None, again=False, base=BASE_IMAGE
):
    """`chosen` are pairs of a problem and an overlay or None. Returns what the writer counted."""
    context = context_of(workspace)
    terms = terms_of(context, None, efforts)
    if again:  # as a manifest gives them back, in which a whole number of seconds is a float
        terms = TypeAdapter(Terms).validate_json(TypeAdapter(Terms).dump_json(terms))
    rows = [
        TaskRow(
            task_id=problem.task.task_id,
            verifier_version=problem.verifier.verifier_version,
            kind=problem.task.kind,
            source=problem.task.repo_id,
            repo_id=problem.task.repo_id,
            licence=None,
            problem=problem,
            overlay=overlay,
            level=level,
        )
        for problem, overlay in chosen
        for level in terms.levels
    ]
    folder.mkdir()
    runtime = Runtime(base, context.limits)
    job = Job(folder, terms, Options(image_prefix=prefix), runtime, datetime.now(UTC), Rows(rows))
    FORMATS[name].write(job)
    return job.tally


def only_task(folder):
    (task,) = (folder / "tasks").iterdir()
    return task


def build_images(folder):
    subprocess.run([folder / "build-images.sh"], check=True)


def trial_of(workspace, problem, folder, **options):
    tally = packed(workspace, "harbor", folder, [(problem, None)], **options)
    assert tally.rows, tally.left_out
    if (folder / "build-images.sh").exists():
        build_images(folder)
    return Trial(only_task(folder), context_of(workspace).limits)


def output_of(*words, **options):
    done = subprocess.run(words, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextmanager
def running(image, workdir):
    """As mini-swe-agent does it. Yields a function that runs a command."""
    options = ("--detach", "--network=none", "-w", workdir)
    name = output_of("docker", "run", *options, image, "sleep", "300").strip()

    def run(command, text="", user=()):
        return output_of("docker", "exec", "-i", *user, name, "bash", "-lc", command, input=text)

    try:
        yield run
    finally:
        output_of("docker", "rm", "--force", name)


def holds(image, original, text):
    """In a layer of the original, or in a place where the tests' images have the answer."""
    with engine() as api:
        ours, theirs = (set(api.inspect_image(i)["RootFS"]["Layers"]) for i in (image, original))
    search = ("grep", "-rlsF", text, "/opt", "/srv", "/testbed", "/tmp", "/usr/local")
    found = subprocess.run(
        ["docker", "run", "--rm", "--network=none", "-u0", image, *search], capture_output=True
    )
    return bool(ours & theirs or found.stdout or found.stderr)


def settings_of(task):
    return tomllib.loads((task / "task.toml").read_text())


def unpacked(path):
    with open(path, "rb") as archive:
        return read_tar(archive)


class Trial:
    """Runs a task as Harbor's contract says, without Harbor."""

    def __init__(self, task, limits):
        self.task, self.settings, self.limits = task, settings_of(task), limits
        self.images = {
            part: build_image(read_tree(task / part))
            if (task / part / "Dockerfile").exists()
            else self.settings["environment"].get("docker_image")
            for part in ("environment", "tests")
        }

    def agent(self):
        workdir = self.settings["environment"].get("workdir")
        return container(self.images["environment"], workdir, self.limits, 300)

    def act(self, box, command):
        status, said = box.run(command, 60, user=self.settings["agent"].get("user", ""))
        assert status == 0, said
        return said

    def reward(self, command="true", *, shared=False, deliver=True):
        """After the command, which finds the solution in its place. None is an error."""
        with self.agent() as box:
            box.write("/solution", read_tree(self.task / "solution"))
            self.act(box, command)
            if shared or self.settings["verifier"]["environment_mode"] == "shared":
                box.write("/tests", read_tree(self.task / "tests"))
                return self._verify(box)
            for hook in self.settings["verifier"]["collect"]:
                box.run(hook["command"], 60, user=hook["user"])
            artifacts = box.read_files(self.settings["artifacts"]) if deliver else {}
        with container(self.images["tests"], None, self.limits, 300) as box:
            box.write("/", artifacts)
            return self._verify(box)

    def _verify(self, box):
        box.run("mkdir -p /logs/verifier && chmod 777 /logs /logs/verifier", 60)
        self.said = box.run("bash /tests/test.sh", 200, log_bytes=20_000)[1]
        found = box.read_files(["/logs/verifier/reward.json", "/logs/verifier/reward.txt"])
        return next((float(file.data) for file in found.values()), None)
