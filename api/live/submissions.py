"""Turns a submission that arrives whole into an episode."""

import threading

from ...datasets.terms import Terms
from ...rollouts.episodes import Episode
from ...verifiers.briefs import submission_of
from ...verifiers.overlays.presenting import needs_trajectory
from ...warehouse.errors import BadInput
from .pinning import Assignment
from .playing import Play
from .requests import Finish, Submission


def episode_of(
    request: Submission, assignment: Assignment, terms: Terms, turns: threading.Semaphore
) -> Episode:
    task = assignment.problem.task
    patch = request.patch_base64 if request.patch is None else _encoded(request.patch)
    parts = {"patch": patch, "answer": request.answer, "reply": request.reply}
    valid = [submission_of(task), *["reply"] * terms.is_one_reply(task)]
    given = [name for name, part in parts.items() if part is not None]
    if len(given) != 1 or given[0] not in valid:
        whole = f"Give its `{'` or its `'.join(valid)}`, or play" if valid[0] in parts else "Play"
        raise BadInput(
            f"Task {task.task_id} is of the kind `{task.kind}`. {whole} it with reset and step."
        )
    if request.reply is not None:
        play = Play(assignment, terms, turns)
        play.step(1, request.reply.heard(1, terms.prices))
        play.submit(Finish(episode_id="whole"))
        return play.episode
    if assignment.overlay and needs_trajectory(assignment.overlay):
        raise BadInput(
            f"Overlay {request.overlay_id} has rules that a patch cannot show. Play it with reset "
            "and step."
        )
    read, wrote = request.prompt_tokens, request.completion_tokens
    episode = Episode(patch=patch or b"", final_message=request.answer, seconds=request.seconds)
    episode.prompt_tokens, episode.output_tokens = read, wrote
    if terms.prices and read is not None and wrote is not None:
        episode.cost_usd = terms.prices.cost(read, wrote)
    if too_large := terms.rules.patch_problem(patch or b""):
        episode.ruling = ("fail", too_large)
    return episode


def _encoded(patch: str) -> bytes:
    try:
        return patch.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return patch.encode(errors="replace")
