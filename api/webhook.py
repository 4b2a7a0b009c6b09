"""Posts the end of a run. The address is often a secret, so it is never shown or stored."""

import html
import os
import time
from dataclasses import asdict
from pathlib import Path

import httpx

from ..warehouse.records import RunEvent
from .context import log
from .settings import RefreshSettings

_VARIABLE, _LAST_KNOWN = "TASKMILL_WEBHOOK", "_TASKMILL_REFRESH_SETTINGS"
_PASSING = (httpx.NetworkError, httpx.TimeoutException, httpx.RemoteProtocolError)
_SECONDS, _MAX_TEXT = 15, 2000


def notify(settings: RefreshSettings, workspace: Path, event: RunEvent) -> None:
    """A webhook that cannot be reached changes nothing about the run."""
    address = settings.webhook or os.environ.get(_VARIABLE)
    if not address or event.state not in settings.webhook_on:
        return
    fields = {k: v for k, v in asdict(event).items() if k not in ("sequence", "created_at")}
    body = {"text": _text(workspace, event), "workspace": str(workspace), **fields}
    for pause in (*settings.pauses, None):
        try:
            status = httpx.post(address, json=body, timeout=_SECONDS).status_code
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            cause, may_pass = type(error).__name__, isinstance(error, _PASSING)
        else:
            if status < 300:
                return
            cause, may_pass = f"status {status}", status == 429 or status >= 500
        if pause is None or not may_pass:
            log.warning("The webhook was not told (%s). Check its address.", cause)
            return
        time.sleep(pause)


def remember_webhook(settings: RefreshSettings) -> None:
    """For the runs that this process starts, should they find the settings unreadable."""
    os.environ[_LAST_KNOWN] = settings.model_dump_json()


def last_known_webhook() -> RefreshSettings:
    return RefreshSettings.model_validate_json(os.environ.get(_LAST_KNOWN, "{}"))


def _text(workspace: Path, event: RunEvent) -> str:
    """For chat services. Escaped, so that a tool's output cannot call everyone in a channel."""
    lines = [f"taskmill: {event.name} in {workspace}: {event.state.replace('_', ' ')}."]
    text = "\n".join([*lines, *event.problems])[:_MAX_TEXT].replace("@", "@\u200b")
    return html.escape(text, quote=False) + f"\n{event.url}" * bool(event.url)
