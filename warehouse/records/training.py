"""What passed between taskmill and a trainer."""

from dataclasses import dataclass

from .base import Record


@dataclass(frozen=True, kw_only=True)
class GivenReward(Record):
    """What a trainer was told of a live episode. Later verifiers and lambdas do not change it."""

    TABLE = "given_rewards"
    KEY = ("rollout_id",)

    rollout_id: str
    episode_id: str  # as the trainer's requests named it
    run: str
    step: int
    verifier_version: int
    outcome: str
    reason: str
    success: bool | None
    cost_usd: float | None
    calibration: int | None
    cost_penalty: float
    reward: float | None


@dataclass(frozen=True, kw_only=True)
class Divergence(Record):
    """How the trainer's logprobs for a rollout's tokens differ from those at sampling.

    With d as the trainer's logprob minus the sampler's, the sums are over tokens.
    """

    TABLE = "divergences"
    KEY = ("rollout_id", "run", "step")

    rollout_id: str
    run: str
    step: int  # of the trainer's weights, which may be newer than those that sampled
    tokens: int
    sum_k1: float  # of -d
    sum_k3: float  # of exp(d) - 1 - d, which is never negative and varies less
    largest: float  # of |d|
