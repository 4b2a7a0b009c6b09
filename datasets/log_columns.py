"""Tells a training log's columns by their names."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from ..warehouse.errors import BadInput, unknown_choice

_VALIDATION = {"val", "valid", "validation", "eval", "evaluation", "dev", "test", "heldout"}
_COUNTS = {"num", "n", "total", "train", "training", "trainer", "trained", "consumed", "seen", "of"}
_COUNTS |= {"input", "cumulative", "processed", "throughput", "global", "count", "number", "in"}
_UNITS = {"k": 1e3, "m": 1e6, "b": 1e9, "t": 1e12, "millions": 1e6, "billions": 1e9}
_STEPS = {"step", "steps", "iter", "iters", "iteration", "iterations", "update", "updates"}
_AROUND = " _-/.:()[]"
LOGGER_STEPS = ("_step", "Step")  # W&B counts the calls to its logger
MIXES = ("mix", "mix name", "mixture", "data mix", "run name", "run", "experiment", "name")
MIXES += ("dir name", "run id")
METRICS = ("tag", "key", "metric", "metric name", "split", "phase", "mode")


@dataclass(frozen=True)
class Columns:
    """Those that the user named."""

    loss: Sequence[str] = ()
    tokens: str | None = None
    step: str | None = None
    mix: str | None = None

    def is_axis(self, name: str) -> bool:
        if name in (self.tokens, self.step):
            return True
        return counts_tokens(name) or counts_steps(name) or words(name) == ["epoch"]


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def folded(mix: str) -> str:
    """The same for a name in another case, or with a stray full stop."""
    return unicodedata.normalize("NFKC", mix).casefold().strip(" .")


def counts_tokens(name: str) -> bool:
    """Not a rate, nor the size of a batch."""
    return set(words(name)) - _COUNTS - _UNITS.keys() in ({"tokens"}, {"token"})


def counts_steps(name: str) -> bool:
    rest = set(words(name)) - _COUNTS
    return len(rest) == 1 and rest <= _STEPS


def unit_of(name: str) -> float:
    return next((_UNITS[word] for word in words(name)[1:] if word in _UNITS), 1)


def is_validation(name: str) -> bool:
    return bool(_VALIDATION.intersection(words(name))) or "held out" in " ".join(words(name))


def is_validation_loss(name: str) -> bool:
    own = set(words(name))
    is_derived = own & {"min", "max", "best", "std", "ppl", "scale"}
    return is_validation(name) and bool(own & {"loss", "nll", "bpb"}) and not is_derived


def without_metric(name: str) -> str:
    """The mix in a column such as `code_val_loss` or `Validation loss (code)`."""
    metric = rf"(?i)(?<![^\W_])(({'|'.join(_VALIDATION)})[\W_]*)?loss(?![^\W_])"
    return re.sub(metric, "", name).strip(_AROUND) or name


def split_axis(name: str) -> tuple[str, str] | None:
    """The mix and the count in a column such as `code tokens` or `step_code`."""
    if found := re.search(r"(?i)(?<![^\W_])(tokens|steps?)(?![^\W_])", name):
        return name.replace(found[0], "").strip(_AROUND), found[0]
    return None


def first_called(options: Sequence[str], names: Sequence[str]) -> str | None:
    known = {" ".join(words(name)): name for name in names}
    return next((known[option] for option in options if option in known), None)


def named(wanted: str, names: Sequence[str]) -> str:
    if found := [n for n in names if n == wanted] or [
        n for n in names if words(n) == words(wanted)
    ]:
        return found[0]
    raise BadInput(unknown_choice("column", wanted, names))


def step_column(names: Sequence[str]) -> str | None:
    found = [name for name in names if counts_steps(name)]
    return min(found, key=lambda n: ("global" not in words(n), n in LOGGER_STEPS), default=None)


def loss_columns(names: Sequence[str], baseline: str) -> dict[str, str | None]:
    """Each with the mix that it names, if the table has a column for each."""
    losses = [name for name in names if is_validation_loss(name)]
    own = {name for name in names if folded(without_metric(name)) == folded(baseline)}
    if len(losses) > 1 and own.intersection(losses):
        return {name: without_metric(name) for name in losses}
    if len(plain := [name for name in losses if without_metric(name) == name] or losses) == 1:
        return {plain[0]: None}
    if not losses and own:
        others = {"epoch", "lr", "learning rate", "wall time", "time", "timestamp", "date"}
        mixes = [n for n in names if " ".join(words(n)) not in {*others, "", "unnamed 0", "index"}]
        return {name: without_metric(name) for name in mixes}
    # Beside these, a plain loss is the training loss.
    is_trainers = first_called(("learning rate", "lr", "grad norm"), names)
    found = first_called(("validation", "val", "loss", "value"), names)
    if found and not losses and not is_trainers:
        return {found: None}
    problem = "several columns" if losses else "no column"
    raise BadInput(
        f"{problem} of {', '.join(map(repr, losses or names))} could be the validation loss. "
        "Name it with --loss-column. If each mix has its own column, --baseline must name one."
    )
