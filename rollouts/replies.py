"""Reads what a chat completion says of itself, under each server's names. Nothing is guessed."""

import math
from typing import Any

from ..warehouse.records import Usage

_VLLM, _SGLANG = "metrics.speculative_decoding", "sglext.spec_tokens_details"
# The places in which vLLM, SGLang, llama.cpp and hosted servers have each count.
_COUNTS = {
    "prompt_tokens": ("usage.prompt_tokens",),
    "completion_tokens": ("usage.completion_tokens",),
    "cached_tokens": (
        "usage.prompt_tokens_details.cached_tokens",
        "usage.cached_tokens",
        "usage.cache_read_input_tokens",
        "timings.cache_n",
    ),
    "reasoning_tokens": (
        "usage.completion_tokens_details.reasoning_tokens",
        "usage.reasoning_tokens",
    ),
    "draft_tokens": (
        f"{_VLLM}.num_draft_tokens",
        f"{_SGLANG}.spec_num_proposed_drafts",
        f"{_SGLANG}.spec_draft_token_num",
        "timings.draft_n",
    ),
    "accepted_draft_tokens": (
        f"{_VLLM}.num_accepted_draft_tokens",
        f"{_SGLANG}.spec_num_correct_drafts",
        f"{_SGLANG}.spec_accept_token_num",
        "timings.draft_n_accepted",
    ),
    "draft_steps": (f"{_VLLM}.num_spec_steps", f"{_SGLANG}.spec_verify_ct"),
}


def dig(value: Any, place: str) -> Any:
    """What lies at a dotted place in parsed JSON, or None. `0` is a list's first item."""
    for key in place.split("."):
        if isinstance(value, list):
            value = value[0] if key == "0" and value else None
        else:
            value = value.get(key) if isinstance(value, dict) else None
    return value


def count(value: Any) -> int | None:
    """A whole number that can be stored. pandas saves one as a float."""
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return int(value) if is_number and 0 <= value < 1 << 53 and value == int(value) else None


def token_ids(values: Any) -> tuple[int, ...] | None:
    is_whole = isinstance(values, list) and all(count(value) is not None for value in values)
    return tuple(map(int, values)) if is_whole and values else None


def logprobs(values: Any) -> tuple[float, ...] | None:
    is_whole = isinstance(values, list) and all(
        isinstance(value, float) or (isinstance(value, int) and abs(value) < 1 << 53)
        for value in values
    )
    return tuple(map(float, values)) if is_whole and values else None


def amount(value: Any) -> float | None:
    """Dollars or seconds."""
    is_number = isinstance(value, float) or count(value) is not None
    return float(value) if is_number and 0 <= value < math.inf else None


def read_usage(reply: Any, turn: int) -> Usage:
    def first(read: Any, *places: str) -> Any:
        return next((v for place in places if (v := read(dig(reply, place))) is not None), None)

    def word(value: Any) -> str | None:
        return str(value) if isinstance(value, str | int) else None

    tokens = dig(reply, "choices.0.logprobs.content")
    tokens = tokens if isinstance(tokens, list) else []
    return Usage(
        turn=turn,
        model=first(word, "model"),
        weight_version=first(word, "metadata.weight_version"),
        finish_reason=first(word, "choices.0.finish_reason"),
        prompt_token_ids=first(token_ids, "prompt_token_ids", "choices.0.prompt_token_ids"),
        token_ids=first(token_ids, "choices.0.token_ids", "choices.0.response_token_ids")
        or token_ids([dig(token, "id") for token in tokens]),
        logprobs=logprobs([dig(token, "logprob") for token in tokens]),
        cost_usd=first(amount, "usage.cost"),
        **{name: first(count, *places) for name, places in _COUNTS.items()},
    )
