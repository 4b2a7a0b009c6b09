"""What the exported rollouts said and did. Each part is read only if a format asks for it."""

import json
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from ...rollouts.episodes import Message
from ...verifiers.overlays.presenting import prompt
from ...warehouse.records import Call, Overlay, Rollout, Step, Transcript, Usage, Verifier
from .chats import Chat
from .rows import RolloutRow
from .spool import Spool

NO_TRANSCRIPT = "it has no transcript"


class Episodes:
    def __init__(self, spool: Spool) -> None:
        self._spool = spool

    def patch(self, row: RolloutRow) -> str:
        return self._submission(row)["patch"].decode(errors="replace")

    def calls(self, row: RolloutRow) -> Iterator[Usage]:
        names = [field.name for field in fields(Usage)]
        for call in self._spool.rows(Call, row.episode_id, *names):
            yield Usage(**{name: call[name] for name in names})

    def transcript(self, row: RolloutRow) -> Chat | None:
        for found in self._spool.rows(Transcript, row.episode_id, "messages", "tools"):
            return Chat.parse(found["messages"], found["tools"])
        return None

    def chat(self, row: RolloutRow) -> Chat | None:
        """None unless it has a reply. The built-in policy's steps are told as tool calls."""
        chat = self.transcript(row) if row.is_language_model else self._retold(row)
        return chat if chat and chat.replies else None

    def _submission(self, row: RolloutRow) -> dict[str, Any]:
        return next(self._spool.rows(Rollout, row.rollout_id, "patch", "final_message"))

    def _retold(self, row: RolloutRow) -> Chat:
        versions = self._spool.records(Verifier, [row.task_id])
        asked = next(v.statement for v in versions if v.verifier_version == row.verifier_version)
        overlay = next(iter(self._spool.records(Overlay, [row.overlay_id])), None)
        messages: list[Message] = [{"role": "user", "content": prompt(asked, overlay)}]
        for step in self._spool.rows(Step, row.episode_id, "step", "tool", "action", "observation"):
            name = f"call_{step['step']}"
            function = {"name": step["tool"], "arguments": json.dumps({"action": step["action"]})}
            call = {"id": name, "type": "function", "function": function}
            messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": name, "content": step["observation"]})
        ending = self._submission(row)["final_message"] or ""
        return Chat([*messages, {"role": "assistant", "content": ending}], None)
