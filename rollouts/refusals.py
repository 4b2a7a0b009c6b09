"""Tells from a server's error what to do about it."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Literal

Cause = Literal["key", "quota", "address", "overflow", "tools", "malformed", "passing", "request"]

_KEY = re.compile(r"(?i)(invalid|incorrect)[ _-](x-)?api[ _-]?key|api key not valid")
_QUOTA = re.compile(
    r"(?i)insufficient[ _](quota|credits?|balance|funds)|credit balance|billing[ _]hard[ _]limit"
)
_OVERFLOW = re.compile(
    r"(?i)context[ _](length|size|window)|(prompt|input) is too long|maximum model length"
    r"|max[-_]model[-_]len|maximum allowed length|exceeds the maximum number of tokens"
)
# Other words about the context, in a 5xx, are about a cache that the server's requests share.
_OVERFLOW_AS_500 = re.compile(
    r"(?i)exceed_context_size|exceeds the available context|maximum context length"
)
_MALFORMED = re.compile(r"(?i)tool_use_failed|failed to parse (tool call|input at pos)")
_NO_TOOLS = re.compile(
    r"(?i)enable-auto-tool-choice|tools param requires|support (tool|function)"
    r"|\b(tools?|tool use|tool calling|function calling)\W[^.]{0,30}not (supported|enabled)"
    r"|(unexpected|unrecognized|unknown|unsupported|extra)[^.]{0,80}\btools\b"
)
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def cause_of(status: int, body: str) -> Cause:
    text = _own_words(body)
    if _MALFORMED.search(text):
        return "malformed"
    if status == 402 or _QUOTA.search(text):
        return "quota"
    if status in (401, 403) or _KEY.search(text):
        return "key"
    is_refused = status < 500 and status != 429
    if (is_refused and _OVERFLOW.search(text)) or (status == 500 and _OVERFLOW_AS_500.search(text)):
        return "overflow"
    if _NO_TOOLS.search(text):
        return "tools"
    if status in (404, 405):
        return "address"
    return "passing" if status in (408, 409, 429) or status >= 500 else "request"


def _own_words(body: str) -> str:
    """Without the request or the model's text, which a server may quote."""
    quoted = ("input", "failed_generation", "messages", "choices")
    with suppress(ValueError, RecursionError):
        found = json.loads(body, object_hook=lambda o: {k: o[k] for k in o if k not in quoted})
        return json.dumps(found, ensure_ascii=False)
    return body


def asked_wait(headers: Mapping[str, str]) -> float | None:
    """The seconds that the server asks for: by `Retry-After`, or by when its limits are reset."""
    named = {name.lower(): value.strip() for name, value in headers.items()}
    if (wait := _seconds(named.get("retry-after-ms", "") + "ms")) is not None:
        return wait
    if (wait := _seconds(named.get("retry-after", ""))) is not None:
        return wait
    resets = (_seconds(v) for name, v in named.items() if re.search("ratelimit.*reset", name))
    return max((wait for wait in resets if wait is not None), default=None)


def _seconds(text: str) -> float | None:
    now = datetime.now(UTC)
    if re.fullmatch(r"\d{1,13}(\.\d+)?", text):
        number = float(text)  # seconds, or a Unix time in seconds or milliseconds
        moment = number / 1000 if number > 1e11 else number
        return max(0, moment - now.timestamp()) if number > 1e9 else number
    if re.fullmatch(r"(\d{1,9}(\.\d+)?(ms|s|m|h))+", text):
        return sum(float(n) * _UNITS[unit] for n, unit in re.findall(r"([\d.]+)(ms|s|m|h)", text))
    for parse in (parsedate_to_datetime, datetime.fromisoformat):
        with suppress(ValueError, OverflowError):
            when = parse(text)
            return max(0, (when.replace(tzinfo=when.tzinfo or UTC) - now).total_seconds())
    return None
