"""What a task folder holds whatever its effort level: the two images' contexts, and a solution."""

from dataclasses import dataclass, replace
from typing import Self

from ....environments.trees import File, Tree
from ....verifiers.in_image import ImageProblem
from ....verifiers.overlays.presenting import shown_tree
from ....verifiers.portable.bundles import bundle_of
from ....verifiers.portable.submissions import REPLY, TREE, collecting
from ....verifiers.problems import Problem
from ....warehouse.records import Overlay
from ...pages import render
from ..packing import parts
from ..packing.archives import text
from ..packing.contents import LAUNCHER, grader_archive
from ..packing.images import Images
from ..packing.parts import Part
from ..packing.surveys import Survey


@dataclass(frozen=True)
class Folder:
    environment: Tree
    tests: Tree
    solution: Tree
    agent_image: str | None = None
    verifier_image: str | None = None
    is_shared: bool = False  # its tests run in the agent's container

    def with_names(self, repo_id: str, place: str, images: Images) -> Self:
        """For a harness that never builds."""
        if not images.named or self.agent_image:
            return self
        agent = images.add(repo_id, "agent", f"{place}/environment", self.environment)
        if self.is_shared:
            return replace(self, agent_image=agent)
        verifier = images.add(repo_id, "verifier", f"{place}/tests", self.tests)
        return replace(self, agent_image=agent, verifier_image=verifier)


def own_task(
    problem: Problem, overlay: Overlay | None, patch: bytes, survey: Survey | None, images: Images
) -> Folder:
    bench = problem.bench
    start = parts.start(bench, shown_tree(problem.start, overlay))
    grading = parts.grader(survey) + Part("COPY start.tar.gz /tests/\n")
    return Folder(
        images.context(bench, survey, start + parts.repository(bench)),
        images.context(bench, survey, start + grading + _verifier(problem, overlay, survey)),
        _solution(patch, problem.task.reference_text),
    )


def imported_row(problem: ImageProblem, survey: Survey, images: Images) -> Folder:
    base = images.base(problem.task.repo_id, survey.image)
    grading = parts.imported(problem, base, survey, is_verifier=True)
    return Folder(
        parts.imported(problem, base, survey, is_verifier=False).context,
        (grading + _verifier(problem, None, survey)).context,
        _solution(problem.task.reference_patch or b"", None),
    )


def terminal_task(problem: ImageProblem, survey: Survey, images: Images) -> Folder:
    """Its submission is the state of a whole container, which cannot be moved to another."""
    repo_id = problem.task.repo_id
    folder = Folder({}, problem.assets("tests"), problem.assets("solution"), is_shared=True)
    if problem.settings.keeps_history or not survey.has_history:
        return replace(folder, agent_image=images.imported(repo_id, survey.image))
    hidden = parts.imported(problem, images.base(repo_id, survey.image), survey, is_verifier=False)
    return replace(folder, environment=hidden.context)


def _verifier(
    problem: Problem | ImageProblem, overlay: Overlay | None, survey: Survey | None
) -> Part:
    in_own_image = isinstance(problem, ImageProblem)
    script = render(
        "harbor/test.sh",
        in_own_image=in_own_image,
        python=parts.grader_python(survey),
        launcher=LAUNCHER,
        tree=TREE,
        collecting=collecting(in_own_image=in_own_image),
    )
    files = {
        "test.sh": text(script),
        "grader.tar.gz": grader_archive(),
        "verifier.json.gz": File(bundle_of(problem, overlay, survey and survey.variables).pack()),
    }
    return Part("COPY test.sh verifier.json.gz /tests/\n", files)


def _solution(patch: bytes, answer: str | None) -> Tree:
    script = render("harbor/solve.sh", has_patch=patch, has_answer=answer, reply=REPLY)
    given = {"solution.patch": patch, "answer.txt": (answer or "").encode()}
    return {"solve.sh": text(script), **{name: File(data) for name, data in given.items() if data}}
