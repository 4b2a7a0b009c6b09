import itertools

import pytest
from helpers import context_of, copy_of, rows, taskmill, value

from taskmill.api import BadInput, growing
from taskmill.api.context import Context
from taskmill.api.filling import Filler
from taskmill.environments.catalogue import CATALOGUE
from taskmill.environments.screening import Screen
from taskmill.environments.sources import parse_source
from taskmill.verifiers import growth as batches
from taskmill.verifiers.growth import joined, share_out
from taskmill.warehouse import records as r


def test_the_thinnest_source_for_its_weight_is_filled_first_up_to_its_cap():
    sizes, room = {"a": 10, "b": 0, "c": 3}, dict.fromkeys("abc", 100)
    assert share_out(7, sizes, {}, room) == {"b": 5, "c": 2}
    assert share_out(7, sizes, {"c": 2}, room) == {"b": 3, "c": 4}
    assert share_out(10**9, sizes, {}, {"a": 1, "b": 2, "c": 0}) == {"a": 1, "b": 2}


@pytest.mark.parametrize(
    "most, groups", [(0, ["a", "b", "c", "d"]), (5, ["ab", "c", "d"]), (20, ["abcd"])]
)
def test_small_shares_are_joined_into_one_batch(most, groups):
    assert joined({"d": 1, "c": 9, "b": 3, "a": 2}, most) == list(map(tuple, groups))


def test_a_later_growth_repeats_no_search_for_a_partner(built, tmp_path):
    workspace = copy_of(built, tmp_path / "workspace", pool={"mix": {"one_site": 0}})
    searches = "select candidate_id from stored.rejections where reason = 'no_partner'"
    found = []
    for _ in range(2):
        Filler(context_of(workspace), ["repair"], 100).fill(100, "thorough")
        found.append(rows(workspace, searches))
    assert 0 < len(found[0]) < len(found[1]) == len(set(found[1]))


def test_an_interrupted_multiplication_resumes_towards_its_stored_target(built, tmp_path):
    workspace = copy_of(built, tmp_path / "workspace")
    workspace.grow(to=4)
    context = context_of(workspace)
    runner = context.run_batches

    def interrupted(work, batches):
        ((number, harvest),) = runner(work, batches)
        del harvest.admitted[2:]
        yield number, harvest
        raise KeyboardInterrupt

    context.run_batches = interrupted
    with pytest.raises(KeyboardInterrupt):
        workspace.grow(factor=3)
    context.run_batches = runner
    growth = workspace.grow(factor=3)
    assert (growth.before, growth.after, growth.target) == (6, 12, 12)
    assert value(workspace, "select count(*) from verifiers") == 12


def test_a_growth_that_is_cut_short_ends_with_the_same_tasks(built, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "_FUNCTIONS_IN_BATCH", 3)
    calm, troubled = (copy_of(built, tmp_path / name) for name in ("calm", "troubled"))
    calm.grow(to=9)
    store_tasks, stored = Context.store_tasks, itertools.count(1)

    def cut_short(context, admitted, rejections):
        """After one batch of the first round, and then in the middle of another's rows."""
        number = next(stored)
        if number != 2:
            store_tasks(context, admitted, rejections if number != 3 else [])
        if number in (2, 3):
            raise KeyboardInterrupt

    monkeypatch.setattr(Context, "store_tasks", cut_short)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            troubled.grow(to=9)
    without_trail = copy_of(troubled, tmp_path / "without")
    next(without_trail.root.glob(".growth-*")).unlink()
    assert troubled.grow(to=9).after == without_trail.grow(to=9).after == 9
    query = "select task_id from tasks union all select candidate_id from rejections order by all"
    assert rows(calm, query) == rows(troubled, query) != rows(without_trail, query)
    assert not list(troubled.root.glob(".growth-*"))


def test_a_target_out_of_reach_is_reported_and_never_padded(built, tmp_path):
    workspace = copy_of(built, tmp_path / "workspace")
    growth = workspace.grow(to=500, kinds=["implement"])
    assert (growth.reached, growth.after, growth.rejected) == (False, 3, {"unstated_message": 1})
    assert workspace.grow(to=500, kinds=["implement"]).rejected == {}
    done = taskmill("grow", "-w", workspace.root, "--to", 500, "--kind", "implement")
    assert (done.returncode, "497 short of 500" in done.stdout) == (1, True)
    assert "--catalogue" in done.stdout and "Allow more kinds: repair" in done.stdout


def test_the_catalogue_is_neither_advised_nor_built_for_history_alone(built, tmp_path):
    workspace = copy_of(built, tmp_path / "workspace")
    advice = " ".join(workspace.grow(to=1, kinds=["history"]).advice)
    assert "git URLs" in advice and "--catalogue" not in advice
    with pytest.raises(BadInput, match="without commits"):
        workspace.grow(to=1, kinds=["history"], catalogue=True)
    assert value(workspace, "select count(*) from environments") == 1


def test_a_source_stops_at_its_cap_and_that_is_the_first_advice(built, tmp_path):
    growth = copy_of(built, tmp_path / "workspace", pool={"tasks_per_source": 2}).grow(to=5)
    assert (growth.after, growth.advice[0]) == (
        2,
        "Raise pool.tasks_per_source, which holds back tally.",
    )


@pytest.mark.parametrize(
    "sections, advice",
    [
        ({"split": {"never_train": ["tally"]}}, "Grow tally in another workspace"),
        ({"pool": {"mix": {"one_body": 0, "feature": 0}}}, "Give pool.mix a weight above 0 for"),
    ],
)
def test_a_setting_that_stops_all_growth_is_the_first_advice(built, tmp_path, sections, advice):
    growth = copy_of(built, tmp_path / "workspace", **sections).grow(to=1, kinds=["implement"])
    assert (growth.after, growth.advice[0].startswith(advice)) == (0, True)


def test_single_site_repairs_stay_under_their_ceiling_whatever_their_weight(built, tmp_path):
    pool = {"kinds": ["repair"], "mix": {"one_site": 1000}}
    workspace = copy_of(built, tmp_path / "workspace", pool=pool)
    workspace.grow(to=5)
    assert value(workspace, "select count(*) from tasks where shape = 'one_site'") == 2


def test_with_the_catalogue_no_repository_passes_a_tenth_of_the_target(
    built, tmp_path, monkeypatch
):
    monkeypatch.setattr(growing, "CATALOGUE", ())
    monkeypatch.setattr(growing, "_TASKS_FROM_A_SOURCE", 1)
    growth = copy_of(built, tmp_path / "workspace").grow(to=30, catalogue=True)
    assert (growth.after, growth.advice[0]) == (
        3,
        "Leave out --catalogue, whose cap holds back tally.",
    )


@pytest.mark.parametrize("first_tasks, made", [(0, 0), (16, 4)])
def test_a_costly_source_still_gets_its_first_tasks_while_growth_is_thrifty(
    built, tmp_path, monkeypatch, first_tasks, made
):
    monkeypatch.setitem(batches.THRIFT, "thrifty", batches.Thrift(0, -1))
    monkeypatch.setattr("taskmill.api.filling.FIRST_TASKS", first_tasks)
    filler = Filler(context_of(copy_of(built, tmp_path / "workspace")), ["repair"], 100)
    filler.fill(4, "thrifty")
    assert filler.sizes.total() == made


def test_a_function_that_much_of_the_suite_runs_waits_for_a_later_stage(
    built, tmp_path, monkeypatch
):
    monkeypatch.setattr(Screen, "load", lambda _, function: 10_000 * (function.name == "total"))
    workspace = copy_of(built, tmp_path / "workspace")
    filler = Filler(context_of(workspace), ["implement"], 100)
    query = "select count(*) from tasks where sites[1].function = 'total'"
    for stage, made in (("thrifty", 0), ("steady", 0), ("thorough", 1)):
        filler.fill(100, stage)
        assert (filler.sizes.total() > 0, value(workspace, query)) == (True, made)


def test_no_function_is_in_more_tasks_than_its_cap(grown):
    query = (
        "select count(*) from (select unnest(sites) as site from tasks) group by site order by 1"
    )
    assert rows(grown, query)[-1][0] <= grown.settings.pool.tasks_per_function


def test_the_catalogue_multiplies_the_repositories_with_the_pool(
    built, varied, tmp_path, monkeypatch
):
    postage = value(varied, "select source from sources")
    monkeypatch.setattr(
        growing, "CATALOGUE", ("pypi:tally==1.0", "pypi:absent==1", postage, "pypi:spare==1")
    )
    workspace = copy_of(built, tmp_path / "workspace")
    workspace.grow(to=2)
    growth = workspace.grow(factor=2, catalogue=True)
    assert (growth.new_sources, growth.after) == ([postage], 4)
    assert rows(workspace, "select repo_id, count(*) from tasks group by all order by all") == [
        ("postage", 2),
        ("tally", 2),
    ]


def test_the_catalogue_has_25_pinned_libraries():
    sources = [parse_source(name) for name in CATALOGUE]
    assert len({source.short_name for source in sources if source.pinned}) == len(sources) >= 25


def test_what_the_latest_model_never_solves_is_marked_and_favoured(varied, tmp_path):
    workspace = copy_of(varied, tmp_path / "workspace", pool={})
    context, tasks = context_of(workspace), rows(workspace, "select task_id, shape from tasks")
    for name, hard in (("old", "one_site"), ("new", "multi_site")):
        context.store.append(
            [r.Checkpoint(checkpoint=name, is_language_model=True, description="")]
        )
        found = []
        for (task_id, shape), index in itertools.product(tasks, range(4)):
            ids = {"rollout_id": f"{name}{task_id}{index}"}
            where = {"group_id": "", "group_index": index, "task_id": task_id, "overlay_id": None}
            found += [
                r.Rollout(
                    **ids, **where, checkpoint=name, effort="low", shown_version=1, patch=b""
                ),
                r.Verdict(
                    **ids,
                    verifier_version=1,
                    attempt=1,
                    grader_version=1,
                    outcome="fail" if shape == hard else "pass",
                    reason="",
                    seconds=0,
                ),
            ]
        context.store.append(found)
    marks = dict(
        rows(workspace, "select distinct shape, mark from difficulty join tasks using (task_id)")
    )
    assert (marks["multi_site"], marks["one_site"]) == ("never_solved", "always_solved")
    weights, mix = Filler(context, ["repair"], 100).weights, workspace.settings.pool.mix
    assert weights["multi_site"] > mix.multi_site and weights["one_site"] < mix.one_site


@pytest.mark.parametrize(
    "options, message",
    [
        ({"factor": 3}, "--to"),
        ({"factor": 2, "to": 5}, "not both"),
        ({"factor": float("nan")}, "from 1 to 1000"),
        ({"factor": 1e308}, "from 1 to 1000"),
        ({"to": 5, "kinds": ["repairs"]}, "Did you mean 'repair'"),
    ],
)
def test_a_request_that_makes_no_sense_says_what_would(built, options, message):
    with pytest.raises(BadInput, match=message):
        built.grow(**options)
