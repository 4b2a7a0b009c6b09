"""The sections under the first screen: the rows of their tables, and their charts."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from duckdb import DuckDBPyConnection

from ...verifiers.rejections import REASONS
from ...warehouse.query import fetch, named_query
from ..frontier import frontiers
from ..reward_charts import frontier_chart, frontier_name
from .cleaning import Cleaner
from .drawing import areas, bars, columns, figure, in_order, lines
from .health import by_run, health_figures

Row = dict[str, Any]
Topic = dict[str, Any]

TABLED_CHECKPOINTS, _CHARTED_CHECKPOINTS, _CHARTED_BARS = 20, 6, 10
_FRONTIER_TASKS = 2000
_BANDS = ("never", "≤20%", "≤40%", "≤60%", "≤80%", "<100%", "always")
_LABELS = ("explore", "edit", "test", "plan", "build", "commit", "final_message")
_EFFORTS = ("low", "medium", "high")
_PERCENT = "{:.0%}".format


class Topics:
    def __init__(self, connection: DuckDBPyConnection, cleaner: Cleaner) -> None:
        self._connection, self._cleaner = connection, cleaner
        every = fetch(connection, "report/checkpoints")
        self.has_more_checkpoints = len(every) > TABLED_CHECKPOINTS
        self._policies = {
            row["checkpoint"]: cleaner.start(row["checkpoint"], 200)
            + " (not a language model)" * (not row["is_language_model"])
            for row in every[-TABLED_CHECKPOINTS:]
        }

    def _fetch(self, name: str, **given: Any) -> list[Row]:
        return fetch(self._connection, name, **given)

    def _by_policy(self, name: str, **given: Any) -> list[Row]:
        """The latest checkpoints' rows, oldest first, each with what to call its checkpoint."""
        found = self._fetch(name, **given)
        return [
            {**row, "policy": policy}
            for checkpoint, policy in self._policies.items()
            for row in found
            if row["checkpoint"] == checkpoint
        ]

    def funnel(self, totals: Row, counts: Row, tallies: Row) -> Topic:
        results, figures = self._fetch("funnel"), []
        candidates = sum(row["candidates"] for row in results)
        stages = {
            "Candidates": candidates,
            "Admitted": results[0]["candidates"],
            "Not in quarantine": totals["tasks"],
            "Trainable": counts["trainable"],
            "With rollouts": tallies["tried"],
            "Sometimes solved": tallies["in_reach"],
        }
        if candidates:
            chart = bars([(name, "", value) for name, value in stages.items()], [""])
            note = "Each bar is part of the one above it. The last is by the latest checkpoint."
            figures.append(figure("From candidate to signal", note, chart))
        if rejected := results[1 : 1 + _CHARTED_BARS]:
            chart = bars([(_words(r["result"]), "", r["candidates"]) for r in rejected], [""])
            figures.append(figure("Why candidates were rejected", "The commonest reasons.", chart))
        return {"figures": figures, "rows": results, "candidates": candidates, "reasons": REASONS}

    def pool(self) -> Topic:
        mix = sorted(self._fetch("pool_mix"), key=lambda row: -row["tasks"])
        if not mix:
            return {"figures": [], "rows": []}
        text = self._cleaner.text
        growth = [(r["at"], text(r["kind"]), r["tasks"]) for r in self._fetch("report/growth")]
        kinds = in_order(kind for _, kind, _ in sorted(growth, key=lambda row: -row[2]))
        largest = self._fetch("report/mix", most=_CHARTED_BARS)
        shares = [(text(row["name"], 200), text(row["kind"]), row["tasks"]) for row in largest]
        note = "The tasks that are in the pool today, by when they were stored."
        figures = [
            figure("Growth", note, areas(growth, kinds), kinds),
            figure("Mix", "Tasks by repository and kind.", bars(shares, kinds), kinds),
        ]
        return {"figures": figures, "rows": mix}

    def difficulty(self) -> Topic:
        bands, rates, figures = self._fetch("report/difficulty"), self._by_policy("solve_rates"), []
        tasks = {row["band"]: row["tasks"] for row in bands}
        if is_measured := bool(tasks.keys() - {None}):
            names: list[str] = sorted({name for row in bands for name in row["checkpoints"]})
            who = ", ".join(self._policies.get(name, name) for name in names[:3])
            note = f"By {who}{' and others' * (len(names) > 3)}, without overlays."
            note += f" Tasks with too few rollouts: {tasks[None]:,}." if None in tasks else ""
            chart = columns([(name, tasks.get(at, 0)) for at, name in enumerate(_BANDS)], "Solved")
            figures.append(figure("Tasks by how often they are solved", note, chart))
        if known := _charted([row for row in rates if row["solve_rate"] is not None]):
            efforts = [self._cleaner.text(row["effort"] or "unknown") for row in known]
            order = in_order([*(name for name in _EFFORTS if name in efforts), *sorted(efforts)])
            found = [(r["policy"], e, r["solve_rate"]) for r, e in zip(known, efforts, strict=True)]
            chart = bars(found, order, "~%", side_by_side=True, show=_PERCENT)
            note = "Each on the tasks that it tried. `taskmill compare` pairs them by task."
            figures.append(figure("Solve rate by checkpoint and effort", note, chart, order))
        return {"figures": figures, "rows": rates, "is_measured": is_measured}

    def flywheel(self) -> Topic:
        rounds, figures = self._fetch("report/rounds"), []
        counted = {"new_versions": "new verifier versions", "findings": "findings"}
        counted |= {"flipped_verdicts": "flipped verdicts"}
        if found := _series(rounds[-5:], "round", counted):
            names = list(counted.values())
            found = [(f"Round {number}", name, value) for number, name, value in found]
            chart = bars(found, names, side_by_side=True)
            figures.append(figure("What each round changed", "The latest rounds.", chart, names))
        rates = {"false_positive_rate": "passes", "false_negative_rate": "failures"}
        found = _series(self._fetch("report/error_rates"), "round", rates)
        if any(value for _, _, value in found):
            names = list(rates.values())
            note = "Of the verdicts that stood when the round began."
            chart = lines(found, names, "Round", "~%")
            figures.append(figure("Verdicts found wrong", note, chart, names))
        return {"figures": figures, "rows": rounds}

    def compliance(self) -> Topic:
        sizes, kinds = self._by_policy("compliance_by_size"), self._by_policy("compliance")
        figures = []
        if known := _charted([row for row in sizes if row["compliance"] is not None]):
            names = in_order(row["policy"] for row in known)
            found = [(row["size"], row["policy"], row["compliance"]) for row in known]
            chart = lines(found, names, "Constraints in the overlay", "~%")
            note = "The share of rollouts that meet their whole overlay."
            figures.append(figure("Compliance by size of overlay", note, chart, names))
        if known := [row for row in kinds if row["compliance"] is not None]:
            own = [row for row in known if row["policy"] == known[-1]["policy"]][:_CHARTED_BARS]
            found = [(self._cleaner.text(row["kind"]), "", row["compliance"]) for row in own]
            note = f"How often {own[0]['policy']} meets each kind, where it applies."
            chart = bars(found, [""], "~%", show=_PERCENT)
            figures.append(figure("The constraints that are met least", note, chart))
        return {
            "figures": figures,
            "overlays": self._fetch("overlay_mix"),
            "wholes": self._by_policy("compliance_by_checkpoint"),
            "sizes": sizes,
            "effects": self._by_policy("overlay_effect"),
            "kinds": kinds,
        }

    def frontier(self) -> Topic:
        calibration, figures = self._fetch("calibration"), []
        base = next((row["checkpoint"] for row in calibration if row["checkpoint"]), None)
        cells = named_query("frontier_cells")
        self._connection.execute(f"create temp table frontier_cells as {cells}")
        found = self._fetch("report/frontier", base=base, most=_FRONTIER_TASKS)
        named = ({**row, "checkpoint": self._cleaner.text(row["checkpoint"])} for row in found)
        if fitted := frontiers(named, base):
            chart = frontier_chart(fitted)
            notes = chart.title["subtitle"]
            if any(one.tasks == _FRONTIER_TASKS for one in fitted):
                notes.append(f"At most {_FRONTIER_TASKS:,} tasks of each are plotted.")
            chart, names = chart.properties(title="", height=250), [*map(frontier_name, fitted)]
            figures.append(figure("Solve rate against cost", " ".join(notes), chart, names))
        return {"figures": figures, "rows": calibration}

    def behaviour(self) -> Topic:
        given = {"checkpoints": list(self._policies)}
        if not self._policies or not (steps := self._by_policy("report/labels", **given)):
            return {"figures": [], "rows": []}
        found = [(row["policy"], _words(row["label"]), row["share"]) for row in _charted(steps)]
        names = [_words(label) for label in _LABELS]
        chart = bars(found, names, "~%", show=None)
        figures = [figure("What the steps are spent on", "The share of all steps.", chart, names)]
        return {"figures": figures, "rows": self._by_policy("report/behaviour", **given)}

    def training(self) -> Topic:
        steps = self._fetch("training_health")
        steps = [{**step, "run": self._cleaner.text(step["run"])} for step in steps]
        return {"figures": health_figures(steps), "rows": by_run(steps)}

    def history(self, validations: Sequence[Row]) -> Topic:
        if len(validations) < 2:
            return {"figures": []}
        figures = []
        closed = [row["validation"] for row in validations if not row["passed"]]
        for title, counted in (
            ("Failed checks", {"errors": "errors", "warnings": "warnings"}),
            ("Rows that the gate keeps out", {"quarantined": "tasks, overlays and rollouts"}),
        ):
            found, names = _series(validations, "validation", counted), list(counted.values())
            rings = [(at, value) for at, name, value in found if at in closed and name == names[0]]
            note = "A red ring marks a failed gate." if closed else "The gate passed each time."
            chart = lines(found, names, "Validation", ringed=rings)
            figures.append(figure(title, note, chart, names))
        return {"figures": figures}


def _words(name: str) -> str:
    return name.replace("_", " ")


def _charted(found: Sequence[Row]) -> list[Row]:
    groups = [list(own) for _, own in itertools.groupby(found, lambda row: row["policy"])]
    return [row for own in groups[-_CHARTED_CHECKPOINTS:] for row in own]


def _series(
    found: Sequence[Row], by: str, names: Mapping[str, str]
) -> list[tuple[Any, str, float]]:
    return [
        (row[by], name, row[column])
        for row in found
        for column, name in names.items()
        if row[column] is not None
    ]
