"""Reads stored rollouts back as episodes, for the checks that look at more than a patch."""

import json
from collections.abc import Collection, Sequence

from ..rollouts.episodes import Episode
from ..warehouse.records import Action, Rollout, Step, Transcript
from .context import Context


def episodes_of(
    context: Context, rollouts: Sequence[Rollout], with_messages: Collection[str] = ()
) -> list[Episode]:
    """Transcripts are long, so only the rollouts in `with_messages` get theirs."""
    steps: dict[str | None, list[Action]] = {r.episode_id: [] for r in rollouts}
    found = context.store.read(Step, episode_id=[name for name in steps if name])
    for step in sorted(found, key=lambda step: step.step):
        steps[step.episode_id].append(step)
    wanted = [r.episode_id for r in rollouts if r.episode_id and r.rollout_id in with_messages]
    messages = {t.episode_id: t.messages for t in context.store.read(Transcript, episode_id=wanted)}
    return [
        Episode(
            actions=steps[r.episode_id],
            messages=json.loads(messages.get(r.episode_id or "", "[]")),
            final_message=r.final_message,
            branch=r.branch,
            commits=r.commits,
            tree_status=r.tree_status,
        )
        for r in rollouts
    ]
