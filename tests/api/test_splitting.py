import pytest
from helpers import context_of, copy_of, rows, settings, value

from taskmill.api import BadInput, Workspace
from taskmill.api.splitting import assign_splits, store_exclusions
from taskmill.verifiers.drafts import Draft
from taskmill.warehouse.records import SplitEvent


def sides(workspace, shape, count):
    tasks = [
        Draft(f"task{n}", "", shape).bare_task(f"repo{n % 100}", (), environment_id=None)
        for n in range(count)
    ]
    assign_splits(context_of(workspace), tasks)
    return {event.unit: event.split for event in context_of(workspace).store.read(SplitEvent)}


def test_repositories_are_split_alike_everywhere_and_a_new_share_moves_none(tmp_path):
    def workspace(name, share):
        return Workspace(tmp_path / name, settings(split={"held_out": share}))

    for name in "abc":
        context_of(workspace(name, 0)).store.append([])
    first = sides(workspace("a", 0.2), "one_site", 300)
    assert (len(first), 10 < list(first.values()).count("held_out") < 30) == (100, True)
    assert (
        sides(workspace("b", 0.2), "one_site", 100)
        == first
        == sides(workspace("a", 0.9), "one_site", 100)
    )
    assert len(sides(workspace("c", 0.2), "function", 300)) == 300


@pytest.mark.parametrize(
    "entry", ["Tally", "own/tally", "https://git.example/own/tally.git@v1", "pypi:tally==2"]
)
def test_an_excluded_repository_is_held_out_by_any_of_its_names(grown, tmp_path, entry):
    workspace = copy_of(grown, tmp_path / "workspace", split={"never_train": [entry]})
    workspace.grow(to=1)
    assert rows(workspace, "select distinct split, never_train from tasks") == [("held_out", True)]


def test_an_excluded_task_reaches_no_export_even_when_the_list_is_gone(sampled, tmp_path):
    task_id = value(
        sampled,
        "select min(task_id) from rollouts join advantages using (rollout_id) where not all_failed",
    )
    (tmp_path / "list.txt").write_bytes(f"\ufeff# ours\r\n\r\n {task_id.upper()}\r\n".encode())
    split = {"never_train_files": [str(tmp_path / "list.txt")]}
    copy_of(sampled, tmp_path / "workspace", split=split).grow(to=1)
    workspace = Workspace(tmp_path / "workspace", settings())
    files = workspace.export("hf").folder / "*.parquet"
    exported = rows(
        workspace, f"select distinct task_id from read_parquet('{files}', union_by_name = true)"
    )
    assert (len(exported), (task_id,) in exported) == (19, False)


def test_a_list_that_cannot_be_read_stops_the_export(grown, tmp_path):
    workspace = copy_of(grown, tmp_path / "workspace", split={"never_train_files": ["absent.txt"]})
    with pytest.raises(BadInput, match=r"Cannot read absent\.txt"):
        workspace.export("hf")


@pytest.mark.parametrize("line", ["tally,a benchmark", "tally\t2", '["tally"]', '{"id": "tally"}'])
def test_a_list_with_more_than_names_is_refused(built, tmp_path, line):
    (tmp_path / "list.txt").write_text(f"# ours\n{line}\n")
    split = {"never_train_files": [str(tmp_path / "list.txt")]}
    with pytest.raises(BadInput, match=r"line 2: .* is more than a name"):
        copy_of(built, tmp_path / "workspace", split=split).grow(to=1)


def test_a_held_out_repository_can_be_brought_into_training(built, tmp_path):
    workspace = copy_of(built, tmp_path / "workspace", split={"held_out": 1})
    workspace.grow(to=1)
    assert value(workspace, "select split from tasks") == "held_out"
    Workspace(workspace.root, settings(split={"always_train": ["tally"]})).grow(to=1)
    assert value(workspace, "select split from tasks") == "train"


@pytest.mark.parametrize("source", ["own/Calc_Python@abc1234", "git@host:own/calc-python.git@v1/x"])
def test_a_repository_is_excluded_by_its_own_name_where_its_package_has_another(tmp_path, source):
    workspace = Workspace(tmp_path, settings(split={"never_train": ["own/calc-python"]}))
    draft, context = Draft("task", source, "history"), context_of(workspace)
    context.store.append([draft.verifier("", ""), draft.bare_task("calc", (), environment_id=None)])
    store_exclusions(context)
    assert value(workspace, "select never_train from tasks")
