"""What a task folder holds whatever its effort level: the two images' contexts, and a solution."""

from dataclasses import dataclass, replace
from typing import Self

from ....environments.sandboxes.base import RUNTIME_INSIDE
from ....environments.trees import File, Tree
from ....verifiers.in_image import ImageProblem
from ....verifiers.overlays.presenting import shown_tree
from ....verifiers.portable.bundles import bundle_of
from ....verifiers.portable.main import GRADER
from ....verifiers.portable.submissions import REPLY, TREE, collecting
from ....verifiers.problems import Problem
from ....warehouse.records import Overlay
from ...pages import render
from ..packing.archives import text
from ..packing.contents import LAUNCHER, grader_archive, start_archive
from ..packing.images import SCRIPT, Images, steps

_LOCAL_IMAGE = f"its image is on this machine's engine, and {SCRIPT} must be run there"


@dataclass(frozen=True)
class Folder:
    environment: Tree
    tests: Tree
    solution: Tree
    agent_image: str | None = None
    verifier_image: str | None = None
    caveats: tuple[str, ...] = ()

    def with_names(self, repo_id: str, place: str, images: Images) -> Self:
        """For a harness that never builds."""
        if not images.named or self.agent_image:
            return self
        return replace(
            self,
            agent_image=images.add(repo_id, "agent", f"{place}/environment", self.environment),
            verifier_image=images.add(repo_id, "verifier", f"{place}/tests", self.tests),
        )


def own_task(problem: Problem, overlay: Overlay | None, patch: bytes, images: Images) -> Folder:
    bench = problem.bench
    start = {"start.tar.gz": start_archive(bench, shown_tree(problem.start, overlay))}
    grading = f"{steps('grader')}COPY start.tar.gz test.sh verifier.json.gz /tests/\n"
    return Folder(
        images.context(bench, steps("repository"), start),
        images.context(bench, grading, {**start, **_verifier(problem, overlay)}),
        _solution(patch, problem.task.reference_text),
    )


def imported_row(problem: ImageProblem, images: Images) -> Folder:
    task = problem.task
    start = {"start.patch": File(task.start_patch)} if task.start_patch else {}
    given = {"image": images.imported(task.repo_id, task.image or ""), "has_start_patch": start}
    grading = steps("imported", is_verifier=True, **given)
    return Folder(
        {**start, "Dockerfile": text(steps("imported", is_verifier=False, **given))},
        {
            **start,
            **_verifier(problem, None),
            "Dockerfile": text(f"{grading}COPY test.sh verifier.json.gz /tests/\n"),
        },
        _solution(task.reference_patch or b"", None),
        caveats=(_LOCAL_IMAGE, "its imported image may hold the answer outside the repository"),
    )


def terminal_task(problem: ImageProblem, images: Images) -> Folder:
    """Its submission is the state of a whole container, which cannot be moved to another."""
    return Folder(
        {},
        problem.assets("tests"),
        problem.assets("solution"),
        agent_image=images.imported(problem.task.repo_id, problem.task.image or ""),
        caveats=(_LOCAL_IMAGE, "its own script gives its reward, in the agent's container"),
    )


def _verifier(problem: Problem | ImageProblem, overlay: Overlay | None) -> Tree:
    in_own_image = isinstance(problem, ImageProblem)
    script = render(
        "harbor/test.sh",
        in_own_image=in_own_image,
        python=f"{GRADER}/python" if in_own_image else f"{RUNTIME_INSIDE}/bin/python",
        launcher=LAUNCHER,
        tree=TREE,
        collecting=collecting(in_own_image=in_own_image),
    )
    return {
        "test.sh": text(script),
        "grader.tar.gz": grader_archive(),
        "verifier.json.gz": File(bundle_of(problem, overlay).pack()),
    }


def _solution(patch: bytes, answer: str | None) -> Tree:
    script = render("harbor/solve.sh", has_patch=patch, has_answer=answer, reply=REPLY)
    parts = {"solution.patch": patch, "answer.txt": (answer or "").encode()}
    return {"solve.sh": text(script), **{name: File(data) for name, data in parts.items() if data}}
