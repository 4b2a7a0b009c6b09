"""What a command has spent on a model, against its cap."""

import threading

from ..warehouse.errors import BadInput
from ..warehouse.records import Checkpoint
from .episodes import Prices


class CapReached(Exception):
    """No further request may be sent."""


def prices_of(checkpoint: Checkpoint) -> Prices | None:
    prompt = checkpoint.usd_per_million_prompt_tokens
    output = checkpoint.usd_per_million_output_tokens
    if prompt is None or output is None:
        return None
    return Prices(prompt, output, checkpoint.usd_per_million_cached_tokens)


class Purse:
    """Requests that are under way when the cap is reached are still paid for."""

    def __init__(self, cap: float | None) -> None:
        self.cap, self._lock = cap, threading.Lock()
        self.spent, self.is_known = 0.0, True

    @property
    def is_empty(self) -> bool:
        return self.cap is not None and self.spent >= self.cap

    def check(self) -> None:
        if self.cap is not None and not self.is_known:
            raise BadInput(
                "The spending cap cannot be kept, because the server's replies give no token "
                "counts. Leave out the cap."
            )
        if self.is_empty:
            raise self.reached()

    def reached(self) -> CapReached:
        return CapReached(f"The spending cap of ${self.cap:g} was reached.")

    def pay(self, cost: float | None) -> None:
        with self._lock:
            self.spent += cost or 0
            self.is_known &= cost is not None
