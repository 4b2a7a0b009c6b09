"""Turns an episode into rows."""

import json
from typing import Any

from ..environments.patches import patch_size
from ..warehouse.ids import digest
from ..warehouse.records import Call, ParkedRollout, Record, Rollout, Step, Transcript
from .episodes import Episode, Group, Prices
from .labels import label_actions


def count_nominally(episode: Episode, prompt: str, prices: Prices) -> None:
    """For a policy that has no tokens: four characters of its transcript stand in for one."""
    read = len(prompt) + sum(len(action.observation) for action in episode.actions)
    written = sum(len(action.action) for action in episode.actions)
    written += len(episode.final_message or "")
    episode.prompt_tokens, episode.output_tokens = -(-read // 4), -(-written // 4)
    episode.cost_usd = prices.cost(episode.prompt_tokens, episode.output_tokens)
    episode.turns = len(episode.actions)


def sampled_rows(
    group: Group,
    index: int,
    episode: Episode,
    usd_per_hour: float,
    *,
    nominal: bool = False,
    sequence: int = 1,
) -> list[Record]:
    """The last is its rollout. One that met a fault is parked, as the try numbered `sequence`."""
    rows, given = record(group.rollout_id(index), episode, usd_per_hour)
    given |= {**vars(group), "group_id": group.group_id, "group_index": index}
    del given["statement_version"]
    if episode.error is not None:
        return [*rows, ParkedRollout(**given, sequence=sequence, error=episode.error)]
    return [*rows, Rollout(**given, nominal_cost=nominal)]


def record(
    rollout_id: str, episode: Episode, usd_per_hour: float
) -> tuple[list[Record], dict[str, Any]]:
    """The rows of its transcript, and the fields that it gives an `Attempt`."""
    paths, lines = (None, None) if episode.patch is None else patch_size(episode.patch)
    messages = json.dumps(episode.messages)
    name = digest(rollout_id, repr(episode.actions), repr(episode.calls), messages, episode.patch)
    labelled = zip(episode.actions, label_actions(episode.actions, paths), strict=True)
    rows: list[Record] = [
        Step(
            **vars(action),
            episode_id=name,
            step=number,
            label=found.label,
            labels=found.labels,
            edits_patch=None if paths is None else found.edits_patch,
        )
        for number, (action, found) in enumerate(labelled, 1)
    ]
    rows += [Call(**vars(call), episode_id=name) for call in episode.calls]
    if episode.messages:
        tools = None if episode.tools is None else json.dumps(episode.tools)
        rows.append(Transcript(episode_id=name, messages=messages, tools=tools))
    ruling, reason = episode.ruling or (None, None)
    return rows, {
        **{field: getattr(episode, field) for field in _AS_THEY_ARE},
        "rollout_id": rollout_id,
        "episode_id": name if rows else None,
        "patch_lines": lines,
        "ruling": ruling,
        "ruling_reason": reason,
        "trainable_tokens": episode.output_tokens,
        "cost_usd": _cost(episode, usd_per_hour),
    }


_AS_THEY_ARE = (
    *("patch", "final_message", "stop_reason", "truncated", "branch", "commits", "tree_status"),
    *("turns", "prompt_tokens", "seconds"),
)


def _cost(episode: Episode, usd_per_hour: float) -> float | None:
    if episode.cost_usd is None or (usd_per_hour and episode.seconds is None):
        return None
    return episode.cost_usd + (episode.seconds or 0) / 3600 * usd_per_hour
