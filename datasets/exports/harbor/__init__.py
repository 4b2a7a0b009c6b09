"""Harbor's task folders, each with taskmill's own grader in a container of its own."""

from ....verifiers.briefs import brief_of
from ....verifiers.portable.submissions import REPLY
from ....verifiers.problems import Problem
from ...pages import render
from ..job import Job
from ..packing.archives import text, under
from ..packing.carrying import Carrier
from ..packing.images import SCRIPT, Images, slug
from .folders import Folder, imported_row, own_task, terminal_task
from .settings import task_settings


def write(job: Job) -> None:
    carrier, images = Carrier(job), Images(job, named=job.options.image_prefix is not None)
    made: dict[tuple[str, str | None], Folder] = {}
    for row in filter(carrier.takes, job.task_rows()):
        parts = (slug(row.repo_id), row.task_id, row.overlay_id, row.level.effort.name)
        name, problem = "-".join(filter(None, parts)), row.problem
        if (key := (row.task_id, row.overlay_id)) not in made:  # effort levels come together
            survey, patch = carrier.survey(problem), carrier.solution(row) or b""
            if isinstance(problem, Problem):
                folder = own_task(problem, row.overlay, patch, survey, images)
            else:
                assert survey is not None
                make = terminal_task if row.kind == "terminal" else imported_row
                folder = make(problem, survey, images)
            made = {key: folder.with_names(row.repo_id, f"tasks/{name}", images)}
        folder, brief = made[key], brief_of(problem, row.overlay)
        instruction = render(
            "harbor/instruction.md", brief=brief, effort=row.level.effort, reply=REPLY
        )
        files = {
            "instruction.md": text(instruction),
            "task.toml": text(task_settings(name, row, folder, job)),
            **under("environment", folder.environment),
            **under("tests", folder.tests),
            **under("solution", folder.solution),
        }
        images.writer.put(f"tasks/{name}", files)
        carrier.wrote(row)
        job.mark("its budget is not enforced, and its reward has no cost penalty")
        if folder.is_shared:
            job.mark("its own script gives its reward, in the agent's container")
    images.write_script()
    card = render("harbor/card.md", has_script=(job.folder / SCRIPT).exists())
    job.add_section("Running the tasks", card)
