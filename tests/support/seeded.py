"""Hypothesis, with the same examples in every run. TASKMILL_EXAMPLES multiplies their number."""

import os

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

ANY_TEXT = st.text(st.characters(codec=None, exclude_categories=()), max_size=12)  # with surrogates


def seeded(examples):
    return settings(
        max_examples=examples * int(os.environ.get("TASKMILL_EXAMPLES", 1)),
        derandomize=True,
        database=None,
        deadline=None,
        phases=[
            Phase.explicit,
            Phase.generate,
        ],  # shrinking takes minutes with real git and Parquet
        suppress_health_check=list(HealthCheck),
    )


@st.composite
def damaged(draw, data, insertions):
    """The bytes after a few cuts, flips, repeats and insertions."""
    for _ in range(draw(st.integers(1, 3))):
        # Hypothesis prefers small integers, which would spare the end of a file.
        start = draw(st.integers(0, 10_000)) * 7919 % (len(data) + 1)
        end = start + draw(st.sampled_from([0, 1, 1, 4, 40, len(data)]))
        new = st.sampled_from([b"", data[start:end] * 2, *insertions]) | st.binary(max_size=4)
        data = data[:start] + draw(new) + data[end:]
    return data
