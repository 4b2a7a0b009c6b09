"""The environment API, which is the same in taskmill's own process and over HTTP."""

import base64
import uuid
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, Self

Json = dict[str, Any]


@dataclass(frozen=True)
class Score:
    """`reward` is None, never 0, when it is not known. `reason` then says why."""

    reward: float | None
    success: bool | None
    outcome: Literal["pass", "fail", "error"]  # the verifier's alone
    reason: str
    cost_usd: float | None
    cost_penalty: float
    verifier_version: int
    rollout_id: str | None  # None if it was not stored

    @classmethod
    def of(cls, answer: Json) -> Self:
        return cls(**{field.name: answer[field.name] for field in fields(cls)})


def assignment_of(row: Mapping[str, Any]) -> Json:
    """What `reset` takes of an exported row."""
    given = {name: row[name] for name in ("task_id", "effort", "verifier_version")}
    return given | {"overlay_id": row["overlay_id"] or None, "cost_penalty": row["lambda"]}


class Gym(ABC):
    """Any number of threads may use one."""

    @abstractmethod
    def call(self, route: str, request: Json) -> Json:
        """One request, in the JSON that the service takes."""

    def terms(self) -> Json:
        """The budgets, lambdas and prices that hold for as long as this gym lasts."""
        return self.call("terms", {})

    def reset(
        self,
        task_id: str,
        *,
        run: str,
        step: int = 0,
        effort: str = "medium",
        overlay_id: str | None = None,
        group: str | None = None,
        checkpoint: str | None = None,
        verifier_version: int | None = None,
        cost_penalty: float | None = None,
    ) -> "Episode":
        """`step` counts the updates that the sampling weights have had.

        Give the last two from an export's row, and a gym that has others will refuse.
        """
        request = {
            "episode_id": uuid.uuid4().hex,
            "task_id": task_id,
            "run": run,
            "step": step,
            "effort": effort,
            "overlay_id": overlay_id,
            "group": group,
            "checkpoint": checkpoint,
            "verifier_version": verifier_version,
            "cost_penalty": cost_penalty,
        }
        return Episode(self, self.call("reset", request))

    def grade(self, task_id: str, patch: bytes | str | None = None, **request: Any) -> Score:
        """A whole submission: a `patch`, an `answer`, or the one `reply` to a `function` task.

        It takes what `reset` does, and is stored if that includes a `run`.
        """
        if patch is not None:
            data = patch.encode(errors="surrogateescape") if isinstance(patch, str) else patch
            request["patch_base64"] = base64.b64encode(data).decode()
        request = {"episode_id": uuid.uuid4().hex, "task_id": task_id, **request}
        return Score.of(self.call("grade", request))

    def send_logprobs(
        self,
        run: str,
        step: int,
        trainer: Mapping[str, Sequence[float]],
        sampled: Mapping[str, Sequence[float]] | None = None,
    ) -> float | None:
        """The trainer's logprobs of the sampled tokens, by rollout id. Returns the KL per token.

        `sampled` is only for rollouts whose replies came without theirs.
        """
        rollouts = [
            {"rollout_id": name, "trainer": list(values)}
            | ({"sampled": list(sampled[name])} if sampled and name in sampled else {})
            for name, values in trainer.items()
        ]
        return self.call("logprobs", {"run": run, "step": step, "rollouts": rollouts})["kl"]


class Episode:
    """Until it is `done`, have the policy continue `messages` with up to `max_tokens`."""

    def __init__(self, gym: Gym, opening: Json) -> None:
        self._gym, self._turn, self._is_open = gym, 0, True
        self.id: str = opening["episode_id"]
        self.messages: list[Json] = opening["messages"]
        self.tools: list[Json] | None = opening["tools"]
        self.max_tokens: int = opening["max_tokens"]
        self.done = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.abandon()

    def step(
        self, content: str | None = None, tool_calls: Sequence[Json] | None = None, **usage: Any
    ) -> list[Json]:
        """Hand over one reply, with its token ids or counts. Returns the messages that answer."""
        reply = {"content": content, "tool_calls": tool_calls and list(tool_calls), **usage}
        request = {"episode_id": self.id, "turn": self._turn + 1, "reply": reply}
        answer = self._gym.call("step", request)
        self._turn += 1
        self.messages += [answer["reply"], *answer["messages"]]
        self.done, self.max_tokens = answer["done"], answer["max_tokens"]
        return answer["messages"]

    def finish(self, **request: Any) -> Score:
        """Grade and store it. If it is not `done`, it is graded as it stands."""
        answer = self._gym.call("finish", {"episode_id": self.id, **request})
        self.done, self._is_open = True, False
        return Score.of(answer)

    def abandon(self) -> None:
        """Free its sandbox without grading it."""
        if self._is_open:
            self.done, self._is_open = True, False
            self._gym.call("abandon", {"episode_id": self.id})
