"""The terms of a training run: what the policy is told, what it may spend, and what that costs.

An export states them in its manifest, and the service holds a run to them.
"""

from dataclasses import dataclass
from typing import Any, Literal

from ..rollouts.agent import opening
from ..rollouts.episodes import Message, Prices
from ..rollouts.one_reply import request_for
from ..rollouts.tools import Rules
from ..verifiers.briefs import brief_of
from ..verifiers.in_image import ImageProblem
from ..verifiers.problems import Problem
from ..warehouse.records import Effort, Overlay, Task


@dataclass(frozen=True)
class Level:
    effort: Effort
    cost_penalty: float
    calibrated: bool


@dataclass(frozen=True)
class Terms:
    base: str | None  # the checkpoint that training starts from
    calibration: int | None  # its version; None before any is stored
    levels: tuple[Level, ...]
    prices: Prices | None
    usd_per_hour: float
    rules: Rules
    tools: Literal["native", "text"]
    functions: Literal["one-reply", "agent"]

    def is_one_reply(self, task: Task) -> bool:
        return task.kind == "function" and self.functions == "one-reply"

    def opening(
        self, problem: Problem | ImageProblem, overlay: Overlay | None, effort: Effort
    ) -> tuple[list[Message], list[dict[str, Any]] | None]:
        """An episode's first messages, and the schemas of its tools if it calls them natively."""
        brief = brief_of(problem, overlay)
        if self.is_one_reply(problem.task):
            return request_for(brief.prompt, effort), None
        return opening(brief, effort, self.rules, self.tools == "text")
