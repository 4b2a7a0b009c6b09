"""Compares the logprobs that a trainer sends back with those at sampling."""

import numpy as np

from ...warehouse.errors import BadInput
from ...warehouse.records import Divergence
from ..context import Context
from .requests import Comparison

_LARGEST_EXPONENT = 30  # some servers give -9999 for a token that they did not score


def divergences(context: Context, request: Comparison) -> list[Divergence]:
    """A token for which either side has no finite number is left out."""
    ids = [each.rollout_id for each in request.rollouts]
    stored = {
        r["rollout_id"]: r["logprobs"] for r in context.fetch("sampled_logprobs", rollout_ids=ids)
    }
    rows = []
    for each in request.rollouts:
        if (name := each.rollout_id) not in stored:
            raise BadInput(
                f"No rollout has the id {name!r}. Use the one that came with its reward."
            )
        if (sampled := stored[name] if each.sampled is None else each.sampled) is None:
            raise BadInput(f"Rollout {name} was stored without logprobs. Send them as `sampled`.")
        if len(sampled) != len(each.trainer):
            raise BadInput(
                f"Rollout {name} has {len(sampled)} sampled tokens, and {len(each.trainer)} "
                "logprobs came for it. Send one for each token that the policy wrote, in order."
            )
        with np.errstate(invalid="ignore"):
            gaps = np.array(each.trainer, float) - np.array(sampled, float)
        if (gaps := gaps[np.isfinite(gaps)].clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT)).size:
            rows.append(
                Divergence(
                    rollout_id=name,
                    run=request.run,
                    step=request.step,
                    tokens=gaps.size,
                    sum_k1=float(-gaps.sum()),
                    sum_k3=float((np.expm1(gaps) - gaps).sum()),
                    largest=float(np.abs(gaps).max()),
                )
            )
    return rows
