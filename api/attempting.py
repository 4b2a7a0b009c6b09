"""One attempt by a served model: gives it a desk that suits the task, and lets it work."""

import threading
from dataclasses import dataclass
from functools import cached_property

from ..environments.desks import Clock, ContainerDesk
from ..rollouts.agent import Agent
from ..rollouts.client import Client, Patience
from ..rollouts.conversation import Conversation
from ..rollouts.episodes import Episode
from ..rollouts.one_reply import request_for, take_reply
from ..rollouts.spending import Purse
from ..verifiers.briefs import brief_of
from ..verifiers.in_image import ImageProblem, grade_state
from ..verifiers.overlays.presenting import shown_tree
from ..verifiers.problems import Problem
from ..warehouse.records import Checkpoint, Effort, Overlay
from .seats import DeskOpener, Seat
from .settings import RolloutSettings

_MAX_CONTAINER_SECONDS = 86_400


def client_for(checkpoint: Checkpoint, settings: RolloutSettings, purse: Purse) -> Client:
    patience = Patience(settings.retries, settings.retry_seconds, settings.request_seconds)
    return Client(checkpoint, patience, purse)


@dataclass(frozen=True)
class Assignment:
    """What the attempts of one group share."""

    problem: Problem | ImageProblem
    overlay: Overlay | None
    effort: Effort
    client: Client
    settings: RolloutSettings
    turns: threading.Semaphore  # at the machine's cores
    open_desk: DeskOpener

    @property
    def is_one_reply(self) -> bool:
        return self.problem.task.kind == "function" and self.client.checkpoint.functions != "agent"

    @cached_property
    def _seat(self) -> Seat:
        assert isinstance(self.problem, Problem)
        return Seat(self.problem, self.overlay)

    def attempt(self, episode: Episode, together: threading.Barrier) -> None:
        """The first request waits at `together` until the group's other attempts are ready."""
        problem, chosen, clock = self.problem, self.settings, Clock(self.turns)
        conversation, rules = Conversation(self.effort, episode), chosen.rules
        brief, start = brief_of(problem, self.overlay), shown_tree(problem.start, self.overlay)
        if self.is_one_reply:
            _meet(together)
            episode.messages = request_for(brief.prompt, self.effort)
            reply = conversation.ask(self.client)
            take_reply(conversation, reply, start, problem.task.sites[0].function)
            if problem_found := rules.patch_problem(episode.patch or b""):
                episode.ruling = ("fail", problem_found)
        elif isinstance(problem, Problem):
            with self.open_desk(self._seat, clock) as desk:
                _meet(together)
                Agent(conversation, desk, brief, rules).work(self.client)
        else:
            longest = self.effort.turns * (chosen.request_seconds + chosen.command_seconds)
            seconds = min(longest, _MAX_CONTAINER_SECONDS)
            with problem.started(seconds, start) as box:
                desk = ContainerDesk(box, start, clock)
                _meet(together)
                Agent(conversation, desk, brief, rules).work(self.client)
                # Its submission is the container's state, which is gone afterwards.
                if problem.task.kind == "terminal" and episode.ruling is None:
                    with clock.turn(counted=False):
                        result = grade_state(box, problem)
                    episode.ruling = (result.outcome, result.reason)


def _meet(together: threading.Barrier) -> None:
    """One that fails before it gets here breaks the barrier, and the others go on."""
    try:
        together.wait()
    except threading.BrokenBarrierError:
        return
