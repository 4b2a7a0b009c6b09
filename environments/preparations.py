"""Reads what came of the jobs that go before others: a build, and the start of the services."""

import base64
import re
from typing import Any

from .endings import ENDINGS
from .extensions import DoesNotCompile
from .trees import File, Tree

NO_LOOPBACK = (
    "Its `start` commands need a loopback of their own, which the process sandbox lacks. "
    "Install bubblewrap or Docker"
)


def built_files(answer: dict[str, Any]) -> Tree:
    if answer["ending"] != "finished":
        raise DoesNotCompile(f"The build {ENDINGS[answer['ending']]}")
    if not answer["events"] or answer["events"][0].get("status"):
        raise DoesNotCompile(_last_error(answer["log"]))
    made = (event for event in answer["events"] if "made" in event)
    return {str(e["made"]): File(base64.b64decode(e["data"]), "executable") for e in made}


def service_failure(answer: dict[str, Any]) -> str | None:
    seen = {key: value for event in answer["events"] for key, value in event.items()}
    if answer["ending"] == "finished" and "failed" not in seen:
        return None
    if answer["ending"] == "timeout":
        return f"`{seen.get('command')}` does not return. Put its server in the background"
    said = " ".join(str(seen.get("failed") or ENDINGS.get(answer["ending"], "")).split())
    return f"`{seen.get('command')}` failed: {said[-400:]}"


def _last_error(log: str) -> str:
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    placed = [line for line in lines if re.match(r"\S+:\d+:\d+: (?!warning|note)", line)]
    errors = placed or [line for line in lines if "error" in line.lower()]
    return " ".join(errors[:2] or lines[-2:])[:400].rstrip(".") or "The build failed"
