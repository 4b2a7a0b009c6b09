from unittest.mock import Mock

import pytest
from helpers import context_of, copy_of, parts, rows
from histories import ROUND_UP, ROUND_UP_TESTS, commit, git, postage_repository

from taskmill.api import Workspace
from taskmill.api.growing import grow_for_refresh
from taskmill.environments.history import Bases
from taskmill.environments.installers import BuildError

pytestmark = pytest.mark.system

SIZES = "select repo_id, count(*) from tasks group by all order by all"


def grow(workspace):
    return grow_for_refresh(context_of(workspace))[1]


def test_a_source_added_to_a_full_pool_gets_its_share_once(built, tmp_path):
    workspace = copy_of(built, tmp_path / "workspace", pool={"seed_tasks": 2, "factor": 1})
    assert grow(workspace).after == 2
    workspace.add(str(postage_repository(tmp_path / "postage")))
    growth = grow(workspace)
    assert (growth.before, growth.after) == (2, 4)
    assert rows(workspace, SIZES) == [("postage", 2), ("tally", 2)]
    before = parts(workspace)
    assert (grow(workspace).after, parts(workspace)) == (4, before)


def test_a_module_that_only_old_commits_import_is_named_once(built, tmp_path, caplog):
    repository = postage_repository(tmp_path / "postage")
    for name in ("change", "spare"):
        code, tests = (text.replace("round_up", name) for text in (ROUND_UP, ROUND_UP_TESTS))
        files = {"postage/prices.py": code, "tests/test_change.py": f"import mock\n{tests}"}
        commit(repository, f"Add {name}", files)
    git(repository, "rm", "-qf", "tests/test_change.py")
    commit(repository, "Drop those tests", {})
    workspace = Workspace(tmp_path / "workspace", built.settings)
    workspace.add(str(repository))
    assert workspace.grow(to=1, kinds=["history"]).rejected["cannot_be_built"] == 2
    (said,) = (message for message in caplog.messages if "`mock`" in message)
    assert "`extra_requirements` under [source.postage]" in said


def test_only_new_commits_are_taken_into_a_full_pool_and_an_unbuilt_one_is_tried_again(
    built, tmp_path, monkeypatch
):
    """The older commit that adds `round_up` would make a task too."""
    repository = postage_repository(tmp_path / "postage")
    pool = {"seed_tasks": 1, "factor": 1, "tasks_per_new_function": 0}
    workspace = Workspace(
        tmp_path / "workspace", copy_of(built, tmp_path / "w", pool=pool).settings
    )
    workspace.add(str(repository))
    workspace.grow(to=1, kinds=["implement"])
    code, tests = (text.replace("round_up", "change") for text in (ROUND_UP, ROUND_UP_TESTS))
    code = code.replace("return cents + remainder_in_cents", "return remainder_in_cents * 2")
    tests = tests.replace("105", "8").replace("== 50", "== 6").replace("== 60", "== 0")
    files = {"postage/prices.py": code, "tests/test_change.py": tests.replace("400", "134")}
    commit(repository, "Add change for cash", files)
    wanted = git(repository, "rev-parse", "HEAD").strip()
    workspace.add(str(repository))
    with monkeypatch.context() as patch:
        patch.setattr(Bases, "for_tree", Mock(side_effect=BuildError("The index is down.")))
        assert grow(workspace).rejected == {"cannot_be_built": 1}
    commit(repository, "Describe it", {"README.md": "Postage.\n"})
    workspace.add(str(repository))
    assert grow(workspace).after == 2
    assert rows(workspace, "select commit from tasks where kind = 'history'") == [(wanted,)]
