"""A reward function and an environment for TRL's GRPOTrainer. Neither imports TRL."""

import asyncio
import itertools
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .client import ServiceError
from .gym import Episode, Gym, Json, Score, assignment_of

_ENDED = "The task has ended. Reply with no tool call."
_ROW = ("task_id", "overlay_id", "effort", "verifier_version", "lambda", "mode", "reply_tokens")
_AT_ONCE = 32


class Reward:
    """For `reward_funcs`. A rollout that could not be graded gets None, which TRL leaves out."""

    __name__ = "taskmill"

    def __init__(self, gym: Gym, run: str, tokenizer: Any) -> None:
        self.gym, self.run, self._tokenizer = gym, run, tokenizer
        self.scores: list[Score] = []  # of the last batch

    def environment(self) -> "Environment":
        """For `environment_factory`, with the rows of `grpo_agent`."""
        return Environment(self.gym, self.run)

    def __call__(self, **batch: Any) -> list[float | None]:
        if missing := [name for name in _ROW if name not in batch]:
            raise ValueError(
                f"The dataset has no column `{missing[0]}`. Use the rows of `taskmill export trl`, "
                "and leave remove_unused_columns off."
            )
        size, step = len(batch["prompts"]), batch["trainer_state"].global_step
        columns = {name: each for name, each in batch.items() if isinstance(each, list)}
        rows = [{name: each[at] for name, each in columns.items()} for at in range(size)]
        # A tokenizer is not safe in threads, so only the requests go side by side.
        requests = [self._request(row) | {"step": step} for row in rows]
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            self.scores = list(pool.map(self._score, rows, requests))
        for name in ("success", "cost_usd"):
            known = [v for score in self.scores if (v := getattr(score, name)) is not None]
            if known and "log_metric" in batch:
                batch["log_metric"](f"taskmill/{name}", sum(known) / len(known))
        return [score.reward for score in self.scores]

    def _score(self, row: Json, request: Json) -> Score:
        if row["mode"] != "agent":
            return self.gym.grade(**assignment_of(row), run=self.run, **request)
        try:
            return row["environments"]._finish(row["completions"][-1], request)
        except ServiceError as error:
            if error.status != 404:
                raise
            # The service was started anew, and the run can go on without this episode.
            terms = row["lambda"], row["verifier_version"]
            return Score(None, None, "error", str(error), None, *terms, None)

    def _request(self, row: Json) -> Json:
        if row["mode"] != "agent":
            return {"reply": self._one_reply(row)}
        if "environments" not in row:
            raise ValueError("Rows of `grpo_agent` need environment_factory=reward.environment.")
        request = {"messages": [*row["prompts"], *row["completions"]]}
        if row.get("tool_mask"):
            return request | {"replies": _cut_by_mask(row), "continued": True}
        return request | {"replies": self._counted(row)}

    def _one_reply(self, row: Json) -> Json:
        """TRL has one length limit for all rows, so a reply is cut to its effort's budget here."""
        ids = row["completion_ids"][: min(row["tokens"], row["reply_tokens"])]
        is_cut = row.get("is_cut") or len(ids) < len(row["completion_ids"])
        is_whole = not is_cut and bool(ids) and ids[-1] in self._tokenizer.all_special_ids
        said = row["completions"][-1].get("content")
        reply = {
            "content": said if is_whole else self._tokenizer.decode(ids, skip_special_tokens=True),
            "finish_reason": "stop" if is_whole else "length",
            "token_ids": ids,
            "logprobs": _numbers((row.get("sampled_logprobs") or [])[: len(ids)]),
        }
        if row.get("prompt_ids"):
            return reply | {"prompt_token_ids": row["prompt_ids"]}
        return reply | {"prompt_tokens": self._length(row["prompts"], None, True)}

    def _counted(self, row: Json) -> list[Json]:
        """TRL's own trainer does not say which tokens were sampled, so messages are measured."""
        messages, tools = [*row["prompts"], *row["completions"]], row["environments"]._tools
        replies = []
        for at in range(len(row["prompts"]), len(messages)):
            if messages[at].get("role") == "assistant":
                read = self._length(messages[:at], tools, True)
                wrote = self._length(messages[: at + 1], tools, False) - read
                replies.append({"prompt_tokens": read, "completion_tokens": max(1, wrote)})
        return replies

    def _length(self, messages: Sequence[Json], tools: Any, is_prompt: bool) -> int:
        options = {"tools": tools, "add_generation_prompt": is_prompt, "return_dict": True}
        return len(self._tokenizer.apply_chat_template(messages, **options)["input_ids"])


def _cut_by_mask(row: Json) -> list[Json]:
    ids, logprobs = row["completion_ids"], row.get("sampled_logprobs") or []
    replies, read, at = [], row["prompt_ids"], 0
    for is_sampled, run in itertools.groupby(row["tool_mask"]):
        span = slice(at, at := at + len(list(run)))
        if is_sampled:
            reply = {"prompt_token_ids": read, "token_ids": ids[span]}
            replies.append(reply | {"logprobs": _numbers(logprobs[span])})
        else:
            read = ids[span]
    return replies


def _numbers(logprobs: Sequence[float | None]) -> list[float] | None:
    return [math.nan if value is None else value for value in logprobs] or None


class Environment:
    """TRL makes a tool of each public method, from its signature and docstring."""

    def __init__(self, gym: Gym, run: str) -> None:
        self._gym, self._run, self._in_order = gym, run, asyncio.Lock()
        self._episode: Episode | None = None
        self._fault: Exception | None = None
        self._tools: list[Json] | None = None

    def reset(self, **row: Any) -> None:
        if row.get("mode") != "agent":
            raise ValueError("The environment takes the rows of `grpo_agent`, and not of `grpo`.")
        if self._episode:
            self._episode.abandon()
        self._episode, self._fault = self._gym.reset(**assignment_of(row), run=self._run), None
        self._tools = self._episode.tools

    async def read(self, path: str, start: int | None = None, lines: int | None = None) -> str:
        """Show a file with line numbers, or list a folder.

        Args:
            path: Relative to the repository.
            start: The first line to show.
            lines: How many lines to show. The default is 200.
        """
        return await self._use("read", path=path, start=start, lines=lines)

    async def search(self, pattern: str, path: str | None = None) -> str:
        """Find the lines that match an extended regular expression.

        Args:
            pattern: As for grep -E.
            path: A file or folder. The default is the whole repository.
        """
        return await self._use("search", pattern=pattern, path=path)

    async def edit(self, path: str, new: str, old: str | None = None) -> str:
        """Replace one passage of a file. Without `old`, write the whole file.

        Args:
            path: Relative to the repository.
            new: The text to put in.
            old: The exact text to replace. It must occur once.
        """
        return await self._use("edit", path=path, old=old, new=new)

    async def shell(self, command: str) -> str:
        """Run a command in a new shell in the repository. Only its changes to files last.

        Args:
            command: For bash. It gets no input.
        """
        return await self._use("shell", command=command)

    async def finish(self, message: str | None = None) -> str:
        """End the task. The files are submitted as they stand.

        Args:
            message: What you did, or your answer.
        """
        return await self._use("finish", message=message)

    async def _use(self, name: str, **given: Any) -> str:
        arguments = {key: value for key, value in given.items() if value is not None}
        call = {"type": "function", "function": {"name": name, "arguments": arguments}}
        async with self._in_order:
            if self._episode is None or self._episode.done or self._fault:
                return _ENDED
            try:
                answers = await asyncio.to_thread(self._episode.step, None, [call])
            except Exception as fault:  # TRL would show it to the policy, and grade what follows
                self._fault = fault
                return _ENDED
            said = [answer["content"] for answer in answers] + [_ENDED] * self._episode.done
            return "\n\n".join(said)

    def _finish(self, last: Json, request: Json) -> Score:
        if self._fault:
            raise self._fault
        assert self._episode is not None
        is_plain = last.get("role") == "assistant" and not last.get("tool_calls")
        if is_plain and last.get("content") and not self._episode.done:
            self._episode.step(last["content"])
        return self._episode.finish(**request)
