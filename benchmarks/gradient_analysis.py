"""The figures of `gradients.py`, from its inner products and the workspace's rewards.

A prompt's rollouts are split into two groups in every possible way. The two are independent, so
half the squared distance between their gradient estimates is the variance, without bias, and their
inner product is the squared norm of the estimate's mean.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Prompt:
    lengths: np.ndarray
    products: np.ndarray
    successes: np.ndarray
    rewards: np.ndarray


def within(rewards: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """As in the `advantages` view. The factor undoes the plain mean's bias, which only shrinks."""
    n = rewards.shape[1]
    baseline = (rewards * weights).sum(1, keepdims=True) / weights.sum(1, keepdims=True)
    return (rewards - baseline) * n / (n - 1)


def left_out(rewards: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Against the group's other rollouts, which has no bias."""
    others = (rewards * weights).sum(1, keepdims=True) - rewards * weights
    return rewards - others / (weights.sum(1, keepdims=True) - weights)


BASELINES = {
    "Plain mean": lambda r, length, norm: within(r, 1 + 0 * length),
    "Length-weighted": lambda r, length, norm: within(r, length),
    "Length-weighted, own reward left out": lambda r, length, norm: left_out(r, length),
    "Weighted by squared norm, own reward left out": lambda r, length, norm: left_out(r, norm),
    "None": lambda r, length, norm: r,
}


def moments(prompt: Prompt, baseline: str) -> tuple[float, float]:
    """The variance of one group's estimate, and its squared bias."""
    n, gram = len(prompt.rewards), prompt.products
    groups = np.array(list(combinations(range(n), n // 2)))  # reversed, these are the complements
    given = (prompt.rewards[groups], prompt.lengths[groups], gram.diagonal()[groups])
    own, fair = np.zeros((2, len(groups), n))
    np.put_along_axis(own, groups, BASELINES[baseline](*given) / (n // 2), 1)
    np.put_along_axis(fair, groups, BASELINES["Plain mean"](*given) / (n // 2), 1)
    apart, off = own - own[::-1], own - fair
    return ((apart @ gram) * apart).sum(1).mean() / 2, ((off @ gram) * off[::-1]).sum(1).mean()


def with_interval(measure: Callable[[Sequence], float], units: Sequence, digits: int = 2) -> str:
    """95%, by a bootstrap over prompts."""
    draws = np.random.default_rng(0).integers(len(units), size=(2000, len(units)))
    low, high = np.quantile([measure([units[at] for at in draw]) for draw in draws], [0.025, 0.975])
    return f"{measure(units):.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def logs(prompts: Sequence[Prompt]) -> np.ndarray:
    """Of length and squared norm, each less its prompt's mean, since a group shares its prompt."""
    each = [np.log([prompt.lengths, prompt.products.diagonal()]) for prompt in prompts]
    return np.hstack([pairs - pairs.mean(1, keepdims=True) for pairs in each])


def read(folder: Path) -> list[Prompt]:
    graded, prompts = json.loads((folder / "rewards.json").read_text()), []
    for number in range(len(json.loads((folder / "prompts.json").read_text()))):
        replies = json.loads((folder / f"{number}.json").read_text())
        rows = [graded[f"{number}/{index}"] for index in range(len(replies))]
        prompt = Prompt(
            *(np.array([r[name] for r in replies]) for name in ("output_tokens", "products")),
            *(np.array([row[name] for row in rows]) for name in ("success", "reward")),
        )
        ours = within(prompt.rewards[None], prompt.lengths[None])[0] * (1 - 1 / len(rows))
        assert np.allclose(ours, [row["advantage"] for row in rows]), "The view disagrees."
        prompts.append(prompt)
    return prompts


def report(folder: Path) -> None:
    prompts = read(folder)
    lengths = np.concatenate([prompt.lengths for prompt in prompts])
    norms = np.concatenate([prompt.products.diagonal() for prompt in prompts])
    solved = sum(prompt.successes.sum() for prompt in prompts)
    print(f"{len(prompts)} prompts, {len(lengths)} rollouts, {solved} solved.")
    print(
        "Correlation of the logarithms:",
        with_interval(lambda p: np.corrcoef(logs(p))[0, 1], prompts),
    )
    print("Exponent:", with_interval(lambda p: np.polyfit(*logs(p), 1)[0], prompts))
    print("\n| Tokens | Mean squared norm | For each token |\n|--:|--:|--:|")
    for part in np.array_split(np.argsort(lengths, kind="stable"), 4):
        size, norm = lengths[part], norms[part].mean()
        print(f"| {size.min()} to {size.max()} | {norm:,.0f} | {norm / size.mean():,.0f} |")
    mixed = [prompt for prompt in prompts if 0 < prompt.successes.mean() < 1]
    others = [prompt for prompt in prompts if prompt.successes.mean() in (0, 1)]
    for title, some in (("All", prompts), ("Mixed outcomes", mixed), ("One outcome", others)):
        if len(some) >= 5:
            print(f"\n{title}: {len(some)} prompts\n")
            compare(some)


def compare(prompts: Sequence[Prompt]) -> None:
    def ratio(pairs: Sequence[tuple[float, float]]) -> float:
        return np.divide(*np.sum(pairs, 0))

    plain = [moments(prompt, "Plain mean")[0] for prompt in prompts]
    print("| Baseline | Variance | Squared bias | Prompts with less variance |\n|---|--:|--:|--:|")
    for name in list(BASELINES)[1:]:
        variances, biases = np.array([moments(prompt, name) for prompt in prompts]).T
        variance = with_interval(ratio, list(zip(variances, plain, strict=True)))
        bias = with_interval(ratio, list(zip(biases, plain, strict=True)), 4)
        print(f"| {name} | {variance} | {bias} | {(variances < plain).sum()} |")
