"""OpenHands' events, of its first design and of its SDK, bare or in a row of `output.jsonl`."""

from collections.abc import Mapping
from typing import Any

from ...environments.pools.fields import Unreadable
from ...warehouse.records import Usage
from ..episodes import Episode
from ..replies import count, dig
from .conversation import Conversation, response_usage, tool_definitions, tool_name
from .endings import end, patch_bytes
from .fields import (
    Row,
    Source,
    choice,
    content,
    dollars,
    exit_code,
    flag,
    objects,
    part,
    string,
    task_name,
    tokens,
    word,
)
from .trajectories import Trajectory

# Actions that the harness takes under the agent's name.
_HOUSEKEEPING = {
    *("null", "recall", "change_agent_state", "condensation", "condensation_request"),
    "loop_recovery",
}
_PASSING_STATES = ("loading", "init", "running", "user_confirmed", "user_rejected")


def is_event(row: Row) -> bool:
    is_legacy = {"action", "args"} <= row.keys() or {"observation", "extras"} <= row.keys()
    return "source" in row and (is_legacy or (word(row, "kind") or "").endswith("Event"))


def is_output(row: Row) -> bool:
    has_outcome = "test_result" in row or "git_patch" in row
    return has_outcome and ("history" in row or "instance_id" in row)


def read_events(events: list[Row], source: Source) -> list[Trajectory]:
    run = _Run(source.tools, {})
    episode = run.read(events)
    end(episode, run.status, None, run.detail)
    return [Trajectory("openhands", source.instance, episode, run.prompt)]


def read_output(row: Row, source: Source) -> list[Trajectory]:
    history = row.get("history")
    if isinstance(history, list):  # early versions paired each action with its observation
        history = [e for item in history for e in (item if isinstance(item, list) else [item])]
    run = _Run(source.tools, row.get("metrics"))
    episode = run.read(objects({"history": history}, "history"))
    if not history:
        episode.turns = None
    result = part(row, "test_result")
    holder = result if "git_patch" in result else row
    patch = patch_bytes(string(holder, "git_patch")) if "git_patch" in holder else None
    end(episode, string(row, "error").strip() or run.status, patch, run.detail)
    reports = (
        flag(dig(row, place)) for place in ("report.resolved", "test_result.report.resolved")
    )
    is_void = flag(dig(row, "report.error_eval")) or flag(dig(result, "report.error_eval"))
    return [
        Trajectory(
            "openhands",
            task_name(row, "instance_id"),
            episode,
            word(row, "instruction") or run.prompt,
            reported_success=None if is_void else next((r for r in reports if r is not None), None),
        )
    ]


class _Run(Conversation):
    def __init__(self, tools: Mapping[str, str], metrics: Any) -> None:
        super().__init__(tools)
        self.metrics = metrics
        self.status: str | None = None
        self.detail = ""
        self._running_metrics: Any = None
        self._definitions: list[Row] | None = None
        self._response: str | None = None
        self._call_ids: list[str] = []  # of the current reply
        self._causes: dict[int | None, str] = {}
        usages = dig(metrics, "token_usages")
        self._usages = {
            word(usage, "response_id"): usage
            for usage in (usages if isinstance(usages, list) else ())
        }

    def read(self, events: list[Row]) -> Episode:
        for number, event in enumerate(events, 1):
            if word(event, "kind"):
                self._take_sdk(event)
            elif word(event, "action"):
                self._take_action(event)
            elif word(event, "observation"):
                self._take_observation(event)
            else:
                raise Unreadable(f"Its event {number} has no `kind`, `action` or `observation`.")
        episode, metrics = self.episode(), self.metrics or self._running_metrics
        episode.tools = self._definitions
        episode.cost_usd = dollars(metrics, "accumulated_cost") or episode.cost_usd
        used = dig(metrics, "accumulated_token_usage")
        episode.prompt_tokens = tokens(used, "prompt_tokens") or episode.prompt_tokens
        episode.output_tokens = tokens(used, "completion_tokens") or episode.output_tokens
        return episode

    def _begin(self, response: str | None, call_id: str, text: str, event: Row) -> None:
        """Starts a reply, unless this is one more call of the last one."""
        self.status, self.detail = None, ""
        if not response or response != self._response or call_id in self._call_ids:
            reasoning = word(event, "reasoning_content", "llm_message.reasoning_content")
            self.reply(text, reasoning=reasoning)
            self._response, self._call_ids = response, []
            self.record(response_usage(dig(event, "tool_call_metadata.model_response")))
            if response and (used := self._usages.pop(response, None)):
                self.record(_usage(used))
        self._call_ids.append(call_id)

    def _take_action(self, event: Row) -> None:
        action, args = event["action"], part(event, "args", required=True)
        is_agents = _is_agents(event)
        self._running_metrics = event.get("llm_metrics") or self._running_metrics
        if action == "system":
            self.tell("system", content(args, "content"))
            self._definitions = tool_definitions(args.get("tools"))
        elif action == "message" and not is_agents:
            self.tell("user", content(args, "content"))
        elif action == "message":
            self._begin(None, "", content(args, "content"), event)
        elif is_agents and action not in _HOUSEKEEPING:
            self._take_call(event, args)

    def _take_call(self, event: Row, args: Row) -> None:
        about = part(event, "tool_call_metadata")
        said = part(about, "model_response.choices.0.message")
        call_id = word(about, "tool_call_id") or f"call_{len(self.actions)}"
        calls = objects(said, "tool_calls")
        if calls and len(self._call_ids) >= len(calls):
            self._response = None  # some servers give every reply the same id
        text = content(said, "content") if said else word(args, "thought") or ""
        self._begin(word(about, "model_response.id"), call_id, text, event)
        given = next((dig(c, "function.arguments") for c in calls if c.get("id") == call_id), None)
        if given is None:
            given = {k: v for k, v in args.items() if k != "thought" or event["action"] == "think"}
            given |= {"command": "view"} if event["action"] == "read" and about else {}
        self.use(word(about, "function_name") or event["action"], given, call_id)
        self._causes[count(event.get("id"))] = call_id

    def _take_observation(self, event: Row) -> None:
        extras = part(event, "extras")
        if event["observation"] == "agent_state_changed":
            state = word(extras, "agent_state")
            # A session is stopped when it is closed, however its run had ended.
            if state not in _PASSING_STATES and not (state == "stopped" and self.status):
                self.status = (word(extras, "reason") if state == "error" else None) or state
            return
        cause = self._causes.pop(count(event.get("cause")), None)
        call_id = word(event, "tool_call_metadata.tool_call_id") or cause
        if call_id and event["observation"] != "null":
            code = exit_code(extras.get("exit_code", dig(extras, "metadata.exit_code")))
            shown = word(extras, "formatted_output_and_error") or content(event, "content")
            self.answer(call_id, shown, code)

    def _take_sdk(self, event: Row) -> None:
        response, call_id = word(event, "llm_response_id"), word(event, "tool_call_id")
        match event["kind"]:
            case "SystemPromptEvent":
                self.tell("system", content(event, "system_prompt.text"))
                self._definitions = tool_definitions(event.get("tools"))
            case "MessageEvent" if _is_agents(event):
                self._begin(response, "", content(event, "llm_message.content"), event)
            case "MessageEvent":
                self.tell("user", content(event, "llm_message.content"))
            case "ActionEvent":
                call_id = call_id or f"call_{len(self.actions)}"
                self._begin(response, call_id, content(event, "thought"), event)
                given = word(event, "tool_call.arguments", "tool_call.function.arguments")
                self.use(tool_name(event, "tool_name"), given or event.get("action"), call_id)
            case "ObservationEvent":
                seen = part(event, "observation")
                shown = content(seen, "content") or word(seen, "output", "message") or ""
                self.answer(call_id, shown, exit_code(seen.get("exit_code")))
            case "AgentErrorEvent" | "UserRejectObservation":
                self.answer(call_id, word(event, "error", "rejection_reason") or "")
            case "ConversationErrorEvent":
                self.status, self.detail = word(event, "code"), word(event, "detail") or ""


def _is_agents(event: Row) -> bool:
    return choice(event, "source", "agent", "user", "environment", "hook") == "agent"


def _usage(used: Row) -> Usage:
    return Usage(
        turn=0,
        model=word(used, "model"),
        prompt_tokens=count(used.get("prompt_tokens")),
        completion_tokens=count(used.get("completion_tokens")),
        # The SDK writes 0 for a count that the server did not give.
        cached_tokens=tokens(used, "cache_read_tokens"),
        reasoning_tokens=tokens(used, "reasoning_tokens"),
    )
