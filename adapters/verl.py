# pyright: reportMissingImports=false
"""A multi-turn agent loop for verl. `taskmill export verl` writes the configuration for it."""

import asyncio
import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from verl.experimental.agent_loop.agent_loop import AgentLoopBase, AgentLoopOutput
from verl.experimental.agent_loop.tool_parser import ToolParser
from verl.tools.schemas import OpenAIFunctionToolSchema

from .client import Client, ServiceError
from .gym import Episode, Json, assignment_of

_DRAFT_COUNTS = {
    "draft_tokens": "spec_num_draft_tokens",
    "accepted_draft_tokens": "spec_num_accepted_tokens",
    "draft_steps": "spec_num_verify_steps",
}


@dataclass
class _Sequence:
    """The tokens as they were sampled. They are only ever added to, and never encoded again."""

    ids: list[int]
    mask: list[int] = field(default_factory=list)  # from the first reply on
    logprobs: list[float] | None = None
    extras: Json = field(default_factory=dict)
    seconds: float = 0


class AgentLoop(AgentLoopBase):
    """The reward comes with the episode, since verl's own reward hook sees only text."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._gym = Client(self.config.get("taskmill", {}).get("url"))
        self._run = self.config.trainer.experiment_name
        self._parser = ToolParser.get_tool_parser(
            self.rollout_config.multi_turn.format, self.tokenizer
        )

    async def run(self, sampling_params: Json, **row: Any) -> AgentLoopOutput:
        # A thread of its own, or episodes that wait for room could starve those that have it.
        with ThreadPoolExecutor(1) as thread:

            def ask(request: Callable[..., Any], *given: Any, **named: Any) -> Any:
                return self.loop.run_in_executor(thread, partial(request, *given, **named))

            began, group = time.monotonic(), row.get("uid") and str(row["uid"])
            given = assignment_of(row["extra_info"])
            episode = await ask(self._gym.reset, **given, run=self._run, group=group)
            try:
                sequence = await self._play(episode, sampling_params, ask)
                score = await ask(episode.finish, step=_step(sequence, row))
            except (Exception, asyncio.CancelledError):
                with suppress(ServiceError):
                    await ask(episode.abandon)
                raise
        if score.reward is None:  # verl has no way to leave out one rollout, and 0 would be wrong
            raise ServiceError(f"Rollout {score.rollout_id} has no reward: {score.reason}")
        first, length = len(sequence.ids) - len(sequence.mask), self.rollout_config.response_length
        details = {"success": float(score.success), "cost_usd": score.cost_usd}
        waited = time.monotonic() - began - sequence.seconds
        return AgentLoopOutput(
            prompt_ids=sequence.ids[:first],
            response_ids=sequence.ids[first:][:length],
            response_mask=sequence.mask[:length],
            response_logprobs=sequence.logprobs and sequence.logprobs[:length],
            reward_score=score.reward,
            num_turns=len(episode.messages),
            metrics={"generate_sequences": sequence.seconds, "tool_calls": waited},
            extra_fields=sequence.extras
            | {"reward_extra_info": details, "taskmill_rollout_id": score.rollout_id},
        )

    async def _play(self, episode: Episode, sampling: Json, ask: Callable[..., Any]) -> _Sequence:
        config, tools = self.rollout_config, episode.tools
        ids = await self.ct_build_initial_tokens(episode.messages, tools=tools)
        if len(ids) >= config.prompt_length:  # verl would have cut off its beginning
            raise ValueError(
                f"A prompt has {len(ids)} tokens or more. Raise data.max_prompt_length."
            )
        sequence = _Sequence(ids)
        while True:
            room = min(episode.max_tokens, config.response_length - len(sequence.mask))
            content, calls, usage = await self._reply(episode, sequence, sampling, room)
            answers = await ask(episode.step, content, calls, **usage)
            if episode.done:
                return sequence
            messages = [_for_template(message) for message in episode.messages]
            merged, mask, logprobs = await self.ct_merge_context_msg(
                messages[: -len(answers)],
                messages,
                sequence.ids,
                sequence.mask,
                sequence.logprobs,
                tools,
            )
            if len(mask) >= config.response_length:
                return sequence
            sequence.ids, sequence.mask, sequence.logprobs = merged.token_ids, mask, logprobs

    async def _reply(
        self, episode: Episode, sequence: _Sequence, sampling: Json, room: int
    ) -> tuple[str, list[Json], Json]:
        request, began = {**sampling, "max_tokens": room}, time.monotonic()
        if episode.tools and self._parser.stop_token_ids:
            request["stop_token_ids"] = self._parser.stop_token_ids
        output = await self.server_manager.generate(
            request_id=episode.id, prompt_ids=sequence.ids, sampling_params=request
        )
        sequence.seconds += time.monotonic() - began
        ids, extras = output.token_ids, output.extra_fields
        if not ids:
            raise RuntimeError("The inference server gave no tokens, so the rollout is left out.")
        is_cut = len(ids) >= room and ids[-1] not in self.tokenizer.all_special_ids
        usage = {ours: extras.get(theirs) for ours, theirs in _DRAFT_COUNTS.items()}
        usage |= {"prompt_token_ids": sequence.ids, "token_ids": ids, "sampling": sampling}
        usage |= {
            "logprobs": output.log_probs or None,
            "cached_tokens": extras.get("num_cached_tokens"),
        }
        usage["finish_reason"] = "length" if is_cut else "stop"
        _add_extras(sequence.extras, extras)
        merged, sequence.mask, sequence.logprobs = await self.ct_merge_assistant_token(
            sequence.ids,
            ids,
            sequence.mask,
            (sequence.logprobs or []) if output.log_probs else None,
            output.log_probs or None,
        )
        sequence.ids = merged.token_ids
        return *await self._parsed(episode, ids), usage

    async def _parsed(self, episode: Episode, ids: list[int]) -> tuple[str, list[Json]]:
        if episode.tools:
            schemas = [OpenAIFunctionToolSchema.model_validate(tool) for tool in episode.tools]
            content, calls = await self._parser.extract_tool_calls(ids, schemas)
            if calls:
                for token in self.tokenizer.all_special_tokens:
                    content = content.replace(token, "")
                functions = [call.model_dump(include={"name", "arguments"}) for call in calls]
                named = zip(calls, functions, strict=True)
                return content, [{"id": c.tool_call_id, "function": f} for c, f in named]
        return self.tokenizer.decode(ids, skip_special_tokens=True), []


def _add_extras(whole: Json, reply: Json) -> None:
    """verl reads the oldest and newest weights of a rollout, and its draft counts, from these."""
    for name, value in reply.items():
        if name in _DRAFT_COUNTS.values():
            whole[name] = whole.get(name, 0) + value
        elif name == "max_global_steps" or name not in whole:
            whole[name] = value


def _step(sequence: _Sequence, row: Json) -> int:
    """The server's own version of the weights, or else the one before the trainer's step."""
    served = sequence.extras.get("global_steps")
    return max(0, int(row.get("global_steps", 0)) - 1 if served is None else int(served))


def _for_template(message: Json) -> Json:
    """Chat templates take a call's arguments as an object."""
    calls = [
        {
            **call,
            "function": {
                **call["function"],
                "arguments": json.loads(call["function"]["arguments"]),
            },
        }
        for call in message.get("tool_calls", ())
    ]
    return {**message, "tool_calls": calls} if calls else message
