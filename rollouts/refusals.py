"""Tells from a server's error what to do about it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Literal

Cause = Literal["key", "quota", "address", "overflow", "tools", "passing", "request"]

_KEY = re.compile(r"(?i)(invalid|incorrect)[ _-](x-)?api[ _-]?key|api key not valid")
_QUOTA = re.compile(
    r"(?i)insufficient[ _](quota|credits?|balance|funds)|credit balance|billing[ _]hard[ _]limit"
)
_OVERFLOW = re.compile(
    r"(?i)context[ _](length|size|window)|(prompt|input) is too long|maximum model length"
    r"|max[-_]model[-_]len|maximum allowed length|exceeds the maximum number of tokens"
)
_NO_TOOLS = re.compile(
    r"(?i)enable-auto-tool-choice|tools param requires|support (tool|function)"
    r"|\b(tools?|tool use|tool calling|function calling)\W[^.]{0,30}not (supported|enabled)"
    r"|(unexpected|unrecognized|unknown|unsupported|extra)[^.]{0,80}\btools\b"
)
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def cause_of(status: int, text: str) -> Cause:
    if status == 402 or _QUOTA.search(text):
        return "quota"
    if status in (401, 403) or _KEY.search(text):
        return "key"
    if status != 429 and _OVERFLOW.search(text):
        return "overflow"
    if _NO_TOOLS.search(text):
        return "tools"
    if status in (404, 405):
        return "address"
    return "passing" if status in (408, 409, 429) or status >= 500 else "request"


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
