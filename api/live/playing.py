"""One episode that a trainer drives, a reply at a time."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from ...datasets.terms import Terms
from ...environments.desks import Clock, ContainerDesk, SandboxDesk, git_folder
from ...environments.sandboxes.containers import Container
from ...rollouts.agent import Agent
from ...rollouts.client import Reply
from ...rollouts.conversation import Conversation
from ...rollouts.episodes import Episode
from ...rollouts.one_reply import take_reply
from ...verifiers.briefs import brief_of
from ...verifiers.in_image import ImageProblem, grade_state
from ...verifiers.overlays.presenting import needs_agent, shown_tree
from ...warehouse.errors import BadInput, Fault
from ...warehouse.records import Usage
from ..context import log
from .pinning import Assignment
from .requests import Finish
from .transcripts import in_their_turns

_MAX_CONTAINER_SECONDS = 86_400


class Play:
    """A fault ends the episode with an error, and is not raised."""

    def __init__(self, assignment: Assignment, terms: Terms, turns: threading.Semaphore) -> None:
        if needs_agent(assignment.overlay) and terms.is_one_reply(assignment.problem.task):
            raise BadInput(
                f"Overlay {assignment.start.overlay_id} cannot be met in one reply. Leave it out, "
                "or give the base checkpoint `--functions agent`."
            )
        self.assignment, self._terms, self._clock = assignment, terms, Clock(turns)
        self.episode, self.touched = Episode(), time.monotonic()
        self._conversation = Conversation(assignment.level.effort, self.episode)
        self._cleanup, self._is_over, self._is_submitted = ExitStack(), False, False
        self._agent: Agent | None = None
        self._box: Container | None = None
        self._last: dict[str, Any] = {}
        shown = terms.opening(assignment.problem, assignment.overlay, assignment.level.effort)
        self.episode.messages, self.episode.tools = shown
        self.opening = {"messages": [dict(message) for message in shown[0]], "tools": shown[1]}
        self.opening["max_tokens"] = self._conversation.room()

    def step(self, turn: int | None, reply: Reply) -> dict[str, Any]:
        conversation, messages = self._conversation, self.episode.messages
        due = len(self.episode.calls) + 1
        if turn == due - 1 and self._last:
            return self._last
        if self._is_over:
            raise BadInput("This episode is done. Finish it.")
        if turn not in (None, due):
            raise BadInput(f"This episode is at turn {due}, and the request is for turn {turn}.")
        room, at = conversation.room() or 0, len(messages)
        conversation.add(reply := replace(reply, usage=self._in_turn(reply.usage, due)))
        self._is_over = True
        with self._faults():
            if (reply.usage.completion_tokens or 0) > room:
                conversation.truncate("token_budget")
            elif self._terms.is_one_reply(self.assignment.problem.task):
                problem = self.assignment.problem
                take_reply(conversation, reply, problem.start, problem.task.sites[0].function)
            else:
                self._is_over = self._at_desk().respond(reply) or conversation.room() is None
        self._last = {"reply": messages[at], "messages": messages[at + 1 :], "done": self._is_over}
        self._last["max_tokens"] = 0 if self._is_over else conversation.room()
        return self._last

    def _in_turn(self, usage: Usage, turn: int) -> Usage:
        """A long episode's prompts repeat each other, so they share their numbers in memory."""
        ids, calls = usage.prompt_token_ids, self.episode.calls
        before = (calls[-1].prompt_token_ids or ()) if calls else ()
        if ids and ids[: len(before)] == before:
            ids = before + ids[len(before) :]
        return replace(usage, turn=turn, prompt_token_ids=ids)

    def submit(self, request: Finish) -> None:
        """Takes the submission from the desk, which is then closed."""
        if self._is_submitted:
            return
        episode, problem = self.episode, self.assignment.problem
        if not self._is_over:
            self._conversation.truncate("trainer")
        with self._cleanup, self._faults():
            if episode.error is None and not self._terms.is_one_reply(problem.task):
                self._at_desk().submit()
            episode.patch = episode.patch or b""
            if too_large := self._terms.rules.patch_problem(episode.patch):
                episode.ruling = ("fail", too_large)
            if self._box and problem.task.kind == "terminal" and not episode.ruling:
                assert isinstance(problem, ImageProblem)
                with self._clock.turn(counted=False):  # its submission is the container's state
                    result = grade_state(self._box, problem)
                episode.ruling = (result.outcome, result.reason)
        self._take_transcript(request)
        self._conversation.add_up(self._clock.seconds)
        self._is_over = self._is_submitted = True

    def _take_transcript(self, request: Finish) -> None:
        """That trainer could not be held to the budget, so acting beyond it is a failure."""
        episode, effort = self.episode, self.assignment.level.effort
        if request.messages:
            episode.messages = request.messages
            episode.actions = in_their_turns(episode.actions, request.messages)
            if self._agent and episode.actions and (last := episode.actions[-1]).kind == "finish":
                episode.final_message = self._agent.last_words(episode.final_message, last.thought)
        if request.replies is None:
            return
        episode.calls = request.calls(self._terms.prices)
        acting = episode.calls[: max((action.turn for action in episode.actions), default=0)]
        sizes = [call.completion_tokens or 0 for call in acting]
        if sum(sizes) > effort.tokens or max(sizes, default=0) > effort.reply_tokens:
            self._conversation.truncate("token_budget")
            episode.ruling = ("fail", f"It wrote more than the {effort.name} effort allows.")

    def abandon(self, reason: str) -> None:
        self.episode.error, self._is_over = self.episode.error or reason, True
        self._conversation.add_up(self._clock.seconds)
        self._cleanup.close()

    def _at_desk(self) -> Agent:
        """Made when first needed, so that a batch of new episodes costs next to nothing."""
        if self._agent is None:
            problem, overlay = self.assignment.problem, self.assignment.overlay
            start = shown_tree(problem.start, overlay)
            if isinstance(problem, ImageProblem):
                started = problem.started(_MAX_CONTAINER_SECONDS, start)
                self._box = self._cleanup.enter_context(started)
                desk = ContainerDesk(self._box, start, self._clock)
            else:
                git = git_folder(problem.bench, start)
                desk = SandboxDesk(problem.bench, start, git, self._clock)
                self._cleanup.enter_context(desk)
            brief = brief_of(problem, overlay)
            self._agent = Agent(self._conversation, desk, brief, self._terms.rules)
        return self._agent

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except (Fault, OSError) as error:
            self.episode.error = str(error)
        except Exception as error:  # one odd episode must not end a run
            self.episode.error = f"A fault in taskmill: {type(error).__name__}: {error}"
            log.warning("%s", self.episode.error)
