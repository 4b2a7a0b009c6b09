"""Runs rules through Great Expectations, whose import takes seconds."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

import pandas as pd

from ...warehouse.errors import BadInput, unknown_choice
from .rules import ID_COLUMNS, Rule

_RESULT = {
    "result_format": "COMPLETE",
    "exclude_unexpected_values": True,
    "partial_unexpected_count": 0,
    "return_unexpected_index_query": False,
}
_COLUMN_ARGUMENTS = ("column", "column_A", "column_B")
_MAX_REASON, _FEW_VALUES = 400, 8
# An expectation takes 40 ms however few the rows, and most sound columns hold one value. So one
# that has passed on certain values is not put to the same ones again in this process.
_passed = set[tuple[str, str, frozenset[Any]]]()


@dataclass(frozen=True)
class Offence:
    task_id: str | None
    reason: str


@dataclass(frozen=True)
class Result:
    rule: Rule
    held: bool
    rows: int  # those to which it applies
    bad: dict[str, Offence] = field(default_factory=dict)
    value: Any = None  # what an expectation about a whole column or table saw
    span: tuple[float, float] | None = None  # of a built-in rule's column, if it has bounds
    error: str | None = None


class Expecter:
    def __init__(self) -> None:
        os.environ["GX_ANALYTICS_ENABLED"] = "false"
        import great_expectations as gx
        from great_expectations.data_context.types.base import ProgressBarsConfig

        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = ProgressBarsConfig(globally=False)
        asset = context.data_sources.add_pandas("workspace").add_dataframe_asset("frame")
        self._gx, self._batches = gx, asset.add_batch_definition_whole_dataframe("frame")

    def run(self, rules: Sequence[Rule], frame: pd.DataFrame) -> list[Result]:
        """As one suite. A user's rule should have one to itself, so that it spoils no other."""
        frame, keys = frame.reset_index(drop=True), {r.name: _key(r, frame) for r in rules}
        new = [rule for rule in rules if keys[rule.name] not in _passed]
        found = {result.rule.name: result for result in self._run(new, frame)} if new else {}
        _passed.update(key for name in found if found[name].held and (key := keys[name]))
        return [found.get(rule.name) or _pass(rule, frame) for rule in rules]

    def _run(self, rules: Sequence[Rule], frame: pd.DataFrame) -> list[Result]:
        expectations = [self._expectation(rule, frame) for rule in rules]
        given = _without_na(frame) if any(rule.is_custom for rule in rules) else frame
        try:
            suite = self._gx.ExpectationSuite("gate", expectations=expectations)
            batch = self._batches.get_batch({"dataframe": given})
            found: list[Any] = batch.validate(suite, result_format=_RESULT).results
        except Exception as error:  # an expectation is free to raise anything
            return [Result(rule, False, len(frame), error=_short(repr(error))) for rule in rules]
        by_name = {each.expectation_config.meta["name"]: each for each in found}
        return [_result(rule, by_name[rule.name], frame) for rule in rules]

    def _expectation(self, rule: Rule, frame: pd.DataFrame) -> Any:
        """Raises BadInput for a mistake in a user's settings."""
        place, module = f"quality.expectations.{rule.name}", self._gx.expectations
        names = [
            name for name in dir(module) if name.startswith("Expect") and name != "Expectation"
        ]
        wanted = rule.expectation.replace("_", "").lower()
        if (name := next((name for name in names if name.lower() == wanted), None)) is None:
            lowered = {name.lower(): name for name in names}
            nearest = [lowered[near] for near in get_close_matches(wanted, lowered, 3, 0)]
            raise BadInput(
                f"{place}.expectation: Great Expectations has no {rule.expectation!r}. "
                f"The nearest are {', '.join(nearest)}."
            )
        kind = getattr(module, name)
        general = {*module.Expectation.__fields__, "batch_id"}
        own = [field for field in kind.__fields__ if field not in general]
        if unknown := [key for key in rule.arguments if key not in own]:
            raise BadInput(f"{place}.arguments: {unknown_choice('argument', unknown[0], own)}")
        try:
            expectation = kind(**rule.arguments, meta={"name": rule.name})
        except Exception as error:  # its checks of arguments raise errors of many kinds
            said = " ".join(str(error).replace("__root__", "").split())
            raise BadInput(f"{place}.arguments: {said}") from None
        for column in _columns_of(rule):
            if column not in frame.columns:
                problem = unknown_choice("column", column, frame.columns)
                raise BadInput(f"{place}.arguments: {problem} A `query` can give others.")
        return expectation


def _key(rule: Rule, frame: pd.DataFrame) -> tuple[str, str, frozenset[Any]] | None:
    """For a rule that judges each value by itself."""
    if rule.is_custom or rule.expectation.endswith("Unique"):
        return None
    values = frame[rule.arguments["column"]].dropna().unique()
    is_few = len(values) <= _FEW_VALUES
    return (rule.expectation, repr(rule.arguments), frozenset(values)) if is_few else None


def _pass(rule: Rule, frame: pd.DataFrame) -> Result:
    is_evidence = rule.expectation.endswith("Null")
    rows = len(frame if is_evidence else frame[rule.arguments["column"]].dropna())
    return Result(rule, True, rows, span=_span(rule, frame))


def _span(rule: Rule, frame: pd.DataFrame) -> tuple[float, float] | None:
    values: Any = frame[rule.arguments["column"]].dropna() if rule.has_bounds else ()
    return (float(values.min()), float(values.max())) if len(values) else None


def _columns_of(rule: Rule) -> list[str]:
    named = [rule.arguments[name] for name in _COLUMN_ARGUMENTS if name in rule.arguments]
    is_about_values = "table" not in rule.expectation.lower()
    return [
        str(name) for name in (*named, *rule.arguments.get("column_list", ()) * is_about_values)
    ]


def _without_na(frame: pd.DataFrame) -> pd.DataFrame:
    """Some expectations raise on pandas' NA, and all of them know NaN."""
    gaps = [name for name in frame.columns if bool(frame[name].isna().any())]
    return frame.astype({name: float for name in gaps if frame[name].dtype.kind in "iu"})


def _result(rule: Rule, found: Any, frame: pd.DataFrame) -> Result:
    if error := next(_errors(found.exception_info or {}), None):
        return Result(rule, False, len(frame), error=_short(error))
    seen = found.result
    rows = seen.get("element_count", len(frame)) - (seen.get("missing_count") or 0)
    value, span = seen.get("observed_value"), _span(rule, frame)
    if found.success or (frame.empty and _columns_of(rule)):
        return Result(rule, True, rows, {}, value, span)
    name = ID_COLUMNS.get(rule.subject) or frame.columns[0]
    bad = {
        str(row[name]): Offence(_task_of(row), _short(_why(rule, row)))
        for row in frame.loc[seen.get("unexpected_index_list") or []].to_dict("records")
    }
    return Result(rule, False, rows, bad, value, span)


def _errors(info: Any) -> Iterator[str]:
    """It is one report, or one for each metric."""
    for report in [info] if "raised_exception" in info else info.values():
        if report["raised_exception"]:
            yield str(report["exception_message"])


def _task_of(row: dict[str, Any]) -> str | None:
    return found if isinstance(found := row.get("task_id"), str) else None


def _why(rule: Rule, row: dict[str, Any]) -> str:
    if rule.why is not None:
        return rule.why.format_map(row)
    values = ", ".join(f"{name} is {row[name]}" for name in _columns_of(rule))
    return f"It does not meet {rule.name}: {values or rule.description}."


def _short(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _MAX_REASON else f"{text[: _MAX_REASON - 3]}..."
