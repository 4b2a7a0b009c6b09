import pytest
from helpers import NUMBERS, copy_of, rows, value

from taskmill.environments.git import apply_patch
from taskmill.environments.trees import edited
from taskmill.environments.workers import Worker
from taskmill.rollouts.episodes import Episode, Prices
from taskmill.rollouts.recording import record
from taskmill.rollouts.search import Search

PROMPT = "```python\nfrom tally import total\nassert total([2, 3], start=4) == 9\n```"


@pytest.fixture(scope="module")
def worker(bench):
    broken = bench.tree[NUMBERS].data.replace(b"result += item", b"result -= item")
    with Worker.warm(bench, edited(bench.tree, {NUMBERS: broken})) as worker:
        yield worker


def test_the_search_repairs_from_the_tree_and_the_prompt_alone(worker, bench):
    episode = Search(worker, PROMPT).attempt(50, "seed")
    assert apply_patch(worker.tree, episode.patch) == bench.tree


def test_effort_is_the_number_of_edits_and_the_seed_decides_their_order(worker):
    search = Search(worker, PROMPT)
    episodes = [search.attempt(1, str(seed)) for seed in range(20)]
    assert {sum(step.tool == "edit" for step in e.actions) for e in episodes} == {1}
    assert {(bool(e.patch), e.truncated) for e in episodes} == {(True, False), (False, True)}
    assert search.attempt(1, "3").actions == episodes[3].actions


def test_an_edit_that_breaks_a_visible_test_is_not_submitted(bench):
    prompt = PROMPT.replace("== 9", "== -1")
    with Worker.warm(bench, bench.tree) as worker:
        episode = Search(worker, prompt).attempt(50, "seed")
    assert episode.patch == b""
    assert any("test_total" in step.observation for step in episode.actions)


def test_cost_is_tokens_and_time_at_their_prices():
    cost = Prices(3, 15, 1).cost(1_000_000, 200_000, cached_tokens=500_000)
    assert cost == pytest.approx(1.5 + 0.5 + 3)
    _, fields = record("id", Episode(cost_usd=cost, seconds=50), usd_per_hour=36)
    assert fields["cost_usd"] == pytest.approx(5.5)


def test_rollouts_are_graded_and_labelled_as_no_models(sampled):
    query = "select distinct outcome, is_language_model, nominal_cost from graded_rollouts"
    assert sorted(rows(sampled, query)) == [("fail", False, True), ("pass", False, True)]
    by_effort = "select effort, count(*) from rollouts group by all"
    assert dict(rows(sampled, by_effort)) == {"low": 30, "medium": 30, "high": 30}


def test_sampling_again_adds_only_what_is_missing(sampled, tmp_path):
    assert copy_of(sampled, tmp_path / "same").rollout("search").new == 0
    larger = copy_of(sampled, tmp_path / "larger", rollouts={"prompts": 10, "group_size": 4})
    assert larger.rollout("search").new == 30
    assert value(larger, "select count(distinct group_id) from rollouts") == 30
