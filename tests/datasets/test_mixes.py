from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from taskmill.datasets.exports.drawing import draw
from taskmill.datasets.exports.mixes import DIFFICULTIES, DataMix, Stratum
from taskmill.warehouse.records import TASK_KINDS


def drawn(sizes, rows_of_a_task=1, **definition):
    """Each phase's rows as (unit, stratum, repeat). A stratum is `source kind difficulty`."""
    members, strata = {}, []
    for words, size in sizes.items():
        source, kind, difficulty = (*words.split(), "unmeasured")[:3]
        stratum = Stratum(f"pypi:{source}==1", source, kind, difficulty)
        members[stratum] = np.arange(len(strata), len(strata) + size)
        strata += [stratum] * size
    mix = DataMix.model_validate(definition)
    tasks = np.arange(len(strata)) // rows_of_a_task
    return [
        [(u, strata[u], r) for u, r in zip(one.units.tolist(), one.repeats.tolist(), strict=True)]
        for one in draw(mix, members, mix.max_repeats, tasks)
    ]


def counted(rows, field):
    return Counter(getattr(stratum, field) for _, stratum, _ in rows)


def test_a_weight_is_a_share_of_the_rows_and_what_is_not_named_gets_none():
    pool = {"a repair": 900, "a question": 100, "a history": 50}
    (rows,) = drawn(pool, kind={"repair": 3, "question": 1})
    assert counted(rows, "kind") == {"repair": 750, "question": 250}
    assert Counter(Counter(unit for unit, _, _ in rows).values()) == {1: 750, 2: 50, 3: 50}


def test_the_others_share_their_weight_in_their_own_proportions():
    pool = {"a repair": 300, "b repair": 100, "c repair": 400}
    (rows,) = drawn(pool, source={"pypi:c==1": 1, "*": 4}, rows=500)
    assert counted(rows, "repo_id") == {"a": 300, "b": 100, "c": 100}


def test_three_dimensions_get_their_shares_at_once():
    pool = {
        f"{source} {kind} {difficulty}": 40 + 90 * (source == "a") + 200 * (kind == "repair")
        for source in "ab"
        for kind in ("repair", "question")
        for difficulty in ("hard", "unmeasured")
    }
    weights = {"source": {"a": 1, "b": 3}, "kind": {"repair": 1, "question": 1}}
    (rows,) = drawn(pool, **weights, difficulty={"hard": 7, "unmeasured": 3}, rows=400)
    assert counted(rows, "repo_id") == pytest.approx({"a": 100, "b": 300}, abs=2)
    assert counted(rows, "kind") == pytest.approx({"repair": 200, "question": 200}, abs=2)
    assert counted(rows, "difficulty") == pytest.approx({"hard": 280, "unmeasured": 120}, abs=2)


def test_scarce_rows_bound_the_size_unless_it_is_given_and_then_they_bound_their_share():
    pool, kind = {"a repair": 1000, "a history": 10}, {"repair": 1, "history": 1}
    assert counted(drawn(pool, kind=kind)[0], "kind") == {"repair": 40, "history": 40}
    assert counted(drawn(pool, kind=kind, rows=500)[0], "kind") == {"repair": 460, "history": 40}
    assert len(drawn(pool, kind=kind, rows=10**6, max_repeats=2)[0]) == 2020


def test_any_stretch_of_a_phase_has_about_its_shares():
    (rows,) = drawn({"a repair": 900, "a question": 300})
    for start in range(0, 1200, 37):
        assert counted(rows[start : start + 16], "kind")["question"] in (3, 4, 5)


@pytest.mark.parametrize("reserved, early", [(False, 20), (True, 0)])
def test_the_last_phase_chooses_first_and_can_keep_its_rows_from_the_others(reserved, early):
    last = {"name": "last", "weight": 1, "kind": {"history": 1}, "reserved": reserved}
    phases = [{"name": "first", "weight": 3, "kind": {"repair": 1, "history": 1}}, last]
    first, last = drawn({"a repair": 500, "a history": 20}, phases=phases, rows=240)
    assert counted(last, "kind") == {"history": 60}
    assert (len(first), counted(first, "kind")["history"]) == (180, early)


def test_a_reserved_phase_keeps_its_tasks_at_every_effort_from_the_others():
    phases = [{"name": "first", "weight": 3}, {"name": "last", "reserved": True}]
    first, last = drawn({"a repair": 120}, rows_of_a_task=3, phases=phases, rows=100)
    early, late = ({unit // 3 for unit, _, _ in rows} for rows in (first, last))
    assert (len(first), len(last), len(late), early & late) == (75, 25, 9, set())


def test_a_mix_that_matches_nothing_draws_nothing():
    assert drawn({"a repair": 5}, kind={"terminal": 1}) == drawn({}, rows=5) == [[]]


def weights(names):
    found = st.dictionaries(st.sampled_from([*names, "*"]), st.sampled_from([0, 1e-6, 1, 3, 1e9]))
    return st.none() | found.filter(lambda weights: any(weights.values()))


WEIGHTED = {
    "source": weights("abc"),
    "kind": weights(TASK_KINDS[:2]),
    "difficulty": weights(DIFFICULTIES[:2]),
}
STRATA = [f"{s} {k} {d}" for s in "abc" for k in TASK_KINDS[:2] for d in DIFFICULTIES[:2]]


@settings(max_examples=60, deadline=None, database=None, derandomize=True)
@given(
    st.dictionaries(st.sampled_from(STRATA), st.integers(1, 30), min_size=1),
    st.lists(st.fixed_dictionaries({**WEIGHTED, "reserved": st.booleans()}), max_size=3),
    st.fixed_dictionaries(
        {**WEIGHTED, "rows": st.none() | st.integers(1, 400), "max_repeats": st.integers(1, 4)}
    ),
)
def test_no_draw_breaks_its_bounds(pool, phases, definition):
    definition["phases"] = [{**phase, "name": str(n)} for n, phase in enumerate(phases)]
    found, seen = drawn(pool, **definition), Counter()
    for stage, rows in zip(DataMix.model_validate(definition).stages(), found, strict=True):
        assert not (stage.reserved and seen.keys() & {unit for unit, _, _ in rows})
        for unit, stratum, repeat in rows:
            assert repeat == seen[unit] < definition["max_repeats"]
            assert all(w.get(stratum.name_in(by, w), 0) > 0 for by, w in stage.wanted.items())
            seen[unit] += 1
    assert seen.total() <= (definition["rows"] or sum(pool.values()))
