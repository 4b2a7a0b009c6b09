"""What was submitted, and whose doing it was that a run ended."""

import re

from ...environments.pools.fields import Unreadable
from ..episodes import Episode

_DIFF = re.compile(r"(?m)^(diff --git |--- .*\n\+\+\+ .*\n@@ -\d)")
# The policy ended the run, or brought its end about.
_OWN = re.compile(
    r"(?i)(submitted|finished|rejected|stuck|awaiting_user_input|(Repeated)?FormatError"
    r"|exit_(format|forfeit|command|command_timeout)|AgentSafetyRefusalError)$|.*stuck in a loop"
)
_BUDGET = re.compile(
    r"\b(LimitsExceeded|TimeExceeded|exit_(cost|context|total_execution_time)|AgentTimeoutError"
    r"|Max(Iterations|Budget)Reached|OutputTokenExceededError|reached maximum (iteration|budget))"
)
_CONTEXT = re.compile(
    r"(?i)ContextWindowExceed|maximum context length|context_length_exceeded|prompt is too long"
    r"|exceeds? (the )?(available )?context (window|size)"
)


def is_diff(text: str) -> bool:
    return bool(_DIFF.search(text))


def patch_bytes(text: str) -> bytes:
    if not text.strip():
        return b""
    # git ends its own lines with LF even in a CRLF file. If no line ends so, a terminal added a CR
    # to each, and taking one off leaves those that the file really has.
    if is_diff(text) and not re.search(r"(?<!\r)\n", text.strip()):
        text = text.removesuffix("\r").replace("\r\n", "\n")
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        raise Unreadable("Its patch has half a character (a lone surrogate).") from None


def end(episode: Episode, status: str | None, patch: bytes | None, detail: str = "") -> None:
    """Harnesses name any exception as a status, so one that is not known is taken for a fault."""
    episode.patch = patch
    if not status or not status.strip():
        return
    episode.stop_reason = status.strip().splitlines()[0][:200]
    episode.truncated = bool(_BUDGET.search(status) or _CONTEXT.search(f"{status} {detail}"))
    if not (patch or episode.truncated or _OWN.match(episode.stop_reason)):
        episode.patch, episode.error = None, f"The harness stopped with: {episode.stop_reason}"


def end_unfinished(episode: Episode) -> None:
    """For a harness that saves after each step, and writes a status only at the end."""
    episode.patch, episode.final_message = None, None
    episode.error = "It has no exit status: the harness was killed, or was still running."
