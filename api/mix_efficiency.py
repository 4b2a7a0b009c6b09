"""The `efficiency` operation: compares data mixes by their validation-loss logs."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..datasets.charts import check_path, save
from ..datasets.efficiency import Curve, MixEfficiency, curve_of, efficiency_of
from ..datasets.log_columns import Columns, folded, is_validation_loss
from ..datasets.loss_logs import Series, read_log
from ..datasets.reward_charts import efficiency_chart
from ..warehouse.errors import BadInput, unknown_choice
from ..warehouse.limits import MAX_LOG_BYTES
from ..warehouse.text_files import read_text

Log = tuple[str | None, Path]  # with the name of its mix, if the user gave one
PerStep = Mapping[str | None, float]  # None stands for every other mix


@dataclass(frozen=True)
class Reading:
    """How a mix's logs were understood."""

    mix: str
    loss_column: str
    axis_column: str
    evaluations: int
    replaced: int  # by a later row with the same count, as when a run is resumed
    unusable: int  # at 0 tokens, past the last count of tokens, or with no finite loss


@dataclass(frozen=True)
class Efficiency:
    baseline: str
    baseline_best_loss: float
    mixes: list[MixEfficiency]
    readings: list[Reading]
    plot: Path | None

    @property
    def is_known(self) -> bool:
        return any(mix.points for mix in self.mixes)


def measure_efficiency(
    logs: Sequence[Log], baseline: str, per_step: PerStep, columns: Columns, plot: Path | None
) -> Efficiency:
    if plot is not None:
        check_path(plot)
    spellings = {folded(name): name for name in (*filter(None, per_step), baseline)}
    runs = _read(logs, baseline, columns, dict(spellings))
    per_step = {name and spellings[folded(name)]: size for name, size in per_step.items()}
    for name in spellings.values():
        if name not in runs:
            raise BadInput(
                f"{unknown_choice('mix', name, runs)} NAME=FILE names a file's mix, and "
                "--mix-column the column that does."
            )
    if len(runs) < 2:
        raise BadInput(f"The logs hold only {baseline}. Give the log of a mix to compare with it.")
    if wrong := [size for size in per_step.values() if not 0 < size < math.inf]:
        raise BadInput(f"The tokens in a step must be above 0, not {wrong[0]:g}.")
    found = {name: _curve(name, parts, per_step) for name, parts in runs.items()}
    curves = {name: curve for name, (curve, _) in found.items()}
    mixes = [efficiency_of(curves[name], curves[baseline]) for name in curves if name != baseline]
    if plot is not None:
        save(efficiency_chart(baseline, list(curves.values()), mixes), plot)
    readings = [reading for _, reading in found.values()]
    return Efficiency(baseline, curves[baseline].fitted[-1][1], mixes, readings, plot)


def _read(
    logs: Sequence[Log], baseline: str, columns: Columns, spellings: dict[str, str]
) -> dict[str, list[Series]]:
    runs: dict[str, list[Series]] = {}
    logs = list(dict.fromkeys((name, _file_of(path)) for name, path in logs))
    stems = Counter(path.stem for _, path in logs)
    for name, path in logs:
        text = read_text(path, "the log ", MAX_LOG_BYTES, "Keep only the steps with a loss.")
        try:
            found = read_log(text, columns, baseline)
        except BadInput as error:
            raise BadInput(f"{path}: {error}") from None
        if name and len(mixes := {series.mix or "" for series in found}) > 1:
            raise BadInput(
                f"{path} holds several mixes ({', '.join(sorted(mixes))}). Drop {name}=."
            )
        for series in found:
            own = name or series.mix or _name_of(path, stems[path.stem] > 1)
            runs.setdefault(spellings.setdefault(folded(own), own), []).append(series)
    return runs


def _file_of(path: Path) -> Path:
    state = path / "trainer_state.json"
    return state if state.is_file() else path


def _name_of(path: Path, is_shared: bool) -> str:
    if download := re.fullmatch(r"run-(.+)-tag-(.+)", path.stem):  # from TensorBoard
        if "train" in download[2].lower() and not is_validation_loss(download[2]):
            raise BadInput(f"{path} holds {download[2]}. Download the validation loss instead.")
        return download[1]
    if not is_shared and path.stem != "trainer_state":
        return path.stem
    folders = (folder.name for folder in path.absolute().parents)
    return next(name for name in folders if not re.fullmatch(r"checkpoint-\d+", name))


def _curve(name: str, parts: Sequence[Series], per_step: PerStep) -> tuple[Curve, Reading]:
    size, points = per_step.get(name, per_step.get(None)), []
    for part in parts:
        if part.in_steps and size is None:
            raise BadInput(
                f"The log of {name} counts steps ({part.axis_column!r}). Give --tokens-per-step N, "
                "or NAME=N for each mix, or name a column of tokens with --tokens-column."
            )
        scale = size if part.in_steps and size else 1
        points += [(count * scale, loss) for count, loss in part.points]
    usable = [(tokens, loss) for tokens, loss in points if tokens > 0 and math.isfinite(loss)]
    if not (losses := dict(usable)):
        raise BadInput(f"The log of {name} has no finite validation loss after its first tokens.")
    doubled = {tokens for tokens, loss in usable if losses[tokens] != loss}
    if min(losses) in doubled and 2 * len(doubled) > len(losses):
        raise BadInput(
            f"The log of {name} has several losses for most values of {parts[0].axis_column!r}, "
            "from the first on. If it holds several runs, name their column with --mix-column. "
            "If a resumed run counted from 0 again, add what came before to its counts."
        )
    counts = (len(losses), len(usable) - len(losses), len(points) - len(usable))
    reading = Reading(name, parts[0].loss_column, parts[0].axis_column, *counts)
    return curve_of(name, losses), reading
