"""The `checkpoint` operations: the registry of policies."""

import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any
from urllib.parse import urlsplit

from ..rollouts import search
from ..warehouse.errors import BadInput, unknown_choice
from ..warehouse.records import Checkpoint, Effort
from .context import Context, log

EFFORTS = {
    "low": Effort("low", turns=15, tokens=8_000, reply_tokens=4_000),
    "medium": Effort("medium", turns=40, tokens=32_000, reply_tokens=8_000),
    "high": Effort("high", turns=100, tokens=128_000, reply_tokens=16_000),
}
_CHOICES = {"tools": ("auto", "native", "text"), "functions": ("one-reply", "agent")}
_OWN_FIELDS = ("model", "messages", "tools", "stream", "n", "max_tokens", "max_completion_tokens")
# Rollouts that were sampled under other values of these would be another policy's.
_POLICY = ("model", "sampling", "functions", "run", "step")


def registry(context: Context) -> dict[str, Checkpoint]:
    return {row.checkpoint: row for row in context.store.read(Checkpoint)}


def find_checkpoint(context: Context, name: str) -> Checkpoint:
    known = {search.NAME: search.checkpoint(), **registry(context)}
    if name not in known:
        raise BadInput(
            f"{unknown_choice('checkpoint', name, known)} `taskmill checkpoint add` makes one."
        )
    return known[name]


def add_checkpoint(
    context: Context,
    name: str,
    efforts: Sequence[str] = (),
    sampling: Mapping[str, Any] | None = None,
    **given: Any,
) -> Checkpoint:
    """For a name that is known, what is not given stays as it was."""
    check_name(name)
    given = {field: value for field, value in given.items() if value is not None}
    given |= {} if sampling is None else {"sampling": _sampling(sampling)}
    if "endpoint" in given:
        given = {"live": True, **given, "endpoint": _endpoint(given["endpoint"])}
    _check_values(given)
    levels = [_effort(text) for text in efforts]
    with context.store.writing():
        known = registry(context)
        old = known.get(name, Checkpoint(checkpoint=name, sequence=0))
        merged = {effort.name: effort for effort in (*old.efforts, *levels)}
        new = replace(old, **given, efforts=tuple(merged[n] for n in EFFORTS if n in merged))
        if new.endpoint and not new.efforts:
            new = replace(new, efforts=(EFFORTS["medium"],))
        _check_whole(new, known)
        _check_same_policy(context, old, new)
        outdated = [other for other in known.values() if _takes_over(new, other)]
        for other in outdated:
            log.warning("%s is retired, since its server now has other weights.", other.checkpoint)
        _store(context, [replace(other, live=False) for other in outdated])
        _store(context, [new] * (new != old or not old.sequence))
        return registry(context)[name]


def retire_checkpoint(context: Context, name: str) -> Checkpoint:
    if (found := find_checkpoint(context, name)).live:
        _store(context, [found := replace(found, live=False)])
    elif name == search.NAME:
        raise BadInput(f"{name} is built in. To sample none of it, set rollouts.search to false.")
    return found


def check_name(name: str) -> None:
    if name == search.NAME:
        raise BadInput(f"{name} is the built-in policy's name. Choose another.")
    if not re.fullmatch(r"\w[\w.:/@+-]{0,199}", name):
        raise BadInput(f"{name!r} cannot name a checkpoint. Use letters, digits and . _ - : / @ +")


def _store(context: Context, rows: Sequence[Checkpoint]) -> None:
    context.store.append(replace(row, sequence=row.sequence + 1) for row in rows)


def _takes_over(new: Checkpoint, other: Checkpoint) -> bool:
    is_served_alike = (other.endpoint, other.model) == (new.endpoint, new.model)
    is_other_step = new.step is not None and (other.run, other.step) != (new.run, new.step)
    is_another = other.checkpoint != new.checkpoint
    return new.live and other.live and is_another and is_served_alike and is_other_step


def _endpoint(text: str) -> str:
    """The URL is never quoted in an error, since it may hold a key."""
    try:
        url = urlsplit(text.strip())
        is_web = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        url, is_web = urlsplit(""), False
    if not is_web or re.search(r"\s", text.strip()):
        raise BadInput("The endpoint must be a URL such as http://127.0.0.1:8000/v1.")
    if url.username or url.password or url.query or url.fragment:
        raise BadInput(
            "The endpoint is stored, so it may hold no password and no query. Put the key in an "
            "environment variable, and name that with --key-env."
        )
    return url.geturl().rstrip("/").removesuffix("/chat/completions")


def _sampling(values: Mapping[str, Any]) -> str:
    if not isinstance(values, Mapping):
        raise BadInput('The sampling settings must be a JSON object, such as {"top_p": 0.95}.')
    if own := [name for name in _OWN_FIELDS if name in values]:
        raise BadInput(f"taskmill sets `{own[0]}` itself. Leave it out of the sampling settings.")
    try:
        return json.dumps(dict(values), sort_keys=True, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise BadInput(f"The sampling settings are not plain JSON: {error}.") from None


def _effort(text: str) -> Effort:
    """`low`, or `low:turns=10,tokens=4000,reply_tokens=1000,reasoning=minimal`."""
    name, _, rest = text.replace(" ", "").partition(":")
    if name not in EFFORTS:
        raise BadInput(unknown_choice("effort level", name, EFFORTS))
    settings: dict[str, Any] = {}
    known = [field.name for field in fields(Effort)[1:]]
    for key, _, value in (part.partition("=") for part in rest.split(",") if part):
        if (key := key.replace("-", "_")) not in known:
            raise BadInput(unknown_choice("effort setting", key, known))
        if not re.fullmatch(r"\w+" if key == "reasoning" else r"[1-9]\d{0,8}", value):
            wanted = "a word such as high" if key == "reasoning" else "a whole number above 0"
            raise BadInput(f"In the effort {text!r}, {key} must be {wanted}.")
        settings[key] = value if key == "reasoning" else int(value)
    return replace(EFFORTS[name], **settings)


def _check_values(given: Mapping[str, Any]) -> None:
    for field, value in given.items():
        if field in _CHOICES and value not in _CHOICES[field]:
            raise BadInput(unknown_choice(f"value for {field}", value, _CHOICES[field]))
        if field.startswith("usd_") and not 0 <= value < math.inf:
            raise BadInput(f"A price must be 0 or more dollars for a million tokens, not {value}.")
    if not 0 <= given.get("step", 0) < 1 << 63:
        raise BadInput("The step must be a whole number, 0 or more.")
    # What was given may be the key itself, so it is not repeated.
    if (variable := given.get("key_variable")) is not None and not (
        variable in os.environ or re.fullmatch(r"[A-Z_][A-Z0-9_]{0,63}", variable)
    ):
        raise BadInput(
            "--key-env takes the name of an environment variable, such as OPENAI_API_KEY, and "
            "never the key."
        )


def _check_whole(new: Checkpoint, known: Mapping[str, Checkpoint]) -> None:
    if new.live and not (new.endpoint and new.model):
        raise BadInput("A checkpoint that is served needs both --endpoint and --model.")
    prices = (new.usd_per_million_prompt_tokens, new.usd_per_million_output_tokens)
    if None in prices and {*prices, new.usd_per_million_cached_tokens} != {None}:
        raise BadInput("Give both --prompt-price and --output-price, or no price.")
    ancestor = new.parent
    while ancestor is not None:
        if ancestor == new.checkpoint:
            raise BadInput(f"{new.checkpoint} cannot descend from itself. Name another parent.")
        if ancestor not in known:
            raise BadInput(unknown_choice("parent checkpoint", ancestor, known or ["none yet"]))
        ancestor = known[ancestor].parent


def _check_same_policy(context: Context, old: Checkpoint, new: Checkpoint) -> None:
    used = {row["effort"] for row in context.fetch("sampled_efforts", checkpoint=old.checkpoint)}
    changed = [n for n in _POLICY if used and getattr(old, n) not in (None, getattr(new, n))]
    changed += [f"{e.name} effort" for e in old.efforts if e.name in used and e not in new.efforts]
    if changed:
        raise BadInput(
            f"{old.checkpoint} has sampled rollouts, so its {changed[0]} cannot change. Add a "
            "checkpoint with another name."
        )
