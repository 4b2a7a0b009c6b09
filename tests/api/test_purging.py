import io
import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
from dataclasses import replace

import killing
import pytest
from helpers import BASE_IMAGE, TALLY, adder, context_of, rows, saved, settings, taskmill
from marked import GONE, STAYS, every_row, holding, id_of, marked, row_of, written
from stores import generations, opened
from training import LOW, adding
from trajectories import PATCH, prediction

from taskmill.api import BadInput, Fault, Refused, Workspace
from taskmill.api.adding import refresh_sources
from taskmill.api.copying import copying
from taskmill.api.growing import _unused_catalogue
from taskmill.api.purged import origin_of
from taskmill.environments.interpreters import PYTHON_VERSION
from taskmill.environments.sandboxes.engine import REPO_LABEL, engine
from taskmill.environments.sandboxes.images import base_name, image_id
from taskmill.warehouse import database
from taskmill.warehouse import records as r
from taskmill.warehouse.layout import locked
from taskmill.warehouse.purge_rules import REMOVED, RULES, Owned

USED = {"prompt_tokens": 100, "completion_tokens": 20}


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(database, "_GRACE_SECONDS", 0)


@pytest.fixture
def original(once):
    return once("marked", marked)


@pytest.fixture
def workspace(original, tmp_path):
    return Workspace(shutil.copytree(original.root, tmp_path / "workspace", symlinks=True))


def with_own_cache(workspace, folder, **sections):
    """A purge deletes from the cache, which other copies share."""
    shutil.copytree(workspace.root, folder, symlinks=True, ignore=shutil.ignore_patterns("cache"))
    passing = shutil.ignore_patterns(".draft-*", "*.lock", "builds", "masks", "images")
    cache = (workspace.root / "cache").resolve()
    shutil.copytree(cache, folder / "cache", True, passing, copy_function=os.link)
    return Workspace(folder, settings(split={"held_out": 0.0}, **sections))


def append(workspace, *new):
    context_of(workspace).store.append(new)


def test_every_table_has_a_rule():
    assert [record.TABLE for record in r.RECORDS if record not in RULES] == []


def test_no_trace_is_left_and_every_other_row_is_as_it_was(workspace):
    root, before = workspace.root, every_row(workspace)
    workspace.compact()
    with opened(workspace, read_only=False) as notebook:
        notebook.execute("create table mine as from tasks")
    reader = workspace.connect()
    append(workspace, row_of(r.Recheck, "lib", sequence=2))
    workspace.compact()
    own = ("logs/prefect.log", "prefect/prefect.db", "report.html", ".growth-1")
    for name in (*own, ".draft-a/draft"):
        written(root / name, GONE)
    for name in (
        "environments/unstored/tree/a",
        "cache/repositories/.draft-b/a",
        "exports/.draft-c/a",
    ):
        written(root / name, GONE)
    written(root / "tables/tasks/.draft-d/draft", GONE)
    written(root / "cache/downloads/lib-1.0/lib-1.0.tar.gz", GONE)
    assert len(generations(workspace)) == 2

    result = workspace.purge("lib", yes=True)
    reader.close()

    assert holding(root, GONE) == []
    assert [name.split("-")[1] for name in result.saved_files] == ["kept"]
    assert {"environments", "cache", "generations"} == {
        n.split("/")[0] for n in holding(root, STAYS)
    }
    after = every_row(workspace)
    for record in (record for record, rule in RULES.items() if isinstance(rule, Owned)):
        assert after[record.TABLE] == before[record.TABLE][1:] != [], record
    assert after["run_events"] == [
        before["run_events"][0] | {"problems": [REMOVED, REMOVED, f"pypi:lib-extra==1: {STAYS}"]}
    ]
    assert after["validations"][0]["reasons"] == [REMOVED, "size does not hold. It saw 12."]
    assert [row["offender_reasons"] for row in after["checks"]] == [[STAYS], [STAYS]]
    assert after["bad_rows"] == before["bad_rows"][1:]
    assert (after["rounds"], after["checkpoints"]) == (before["rounds"], before["checkpoints"])
    with opened(workspace) as connection:
        assert connection.sql("select repo_id from tasks").fetchall() == [("lib-extra",)]


def test_without_yes_it_says_what_it_would_do_and_changes_nothing(workspace):
    written(workspace.root / "notes.txt", "")
    append(workspace, row_of(r.Environment, "lib-extra", environment_id="e", lock=("Lib==2",)))
    append(workspace, r.Exported(export_id="x", format="harbor", path="/far", repo_ids=("lib",)))
    before = every_row(workspace), holding(workspace.root, GONE)
    done = taskmill("purge", "acme/lib", "-w", workspace.root)
    assert (done.returncode, (every_row(workspace), holding(workspace.root, GONE))) == (0, before)
    for line in (
        "A purge of lib would remove:",
        "harbor: /far (with any images",
        "base (run r): 1 rollouts, 1 rewards given to a trainer, 1 writings",
        "source: https://git.example/acme/lib.git",
        "model server: http://model.example/v1",
        "Prefect server: https://ui.example",
        "dependency: Lib==2, installed for lib-extra",
        "your file: notes.txt",
        "taskmill purge acme/lib --yes -w",
    ):
        assert line in done.stdout
    with pytest.raises(BadInput, match="Did you mean 'lib'"):
        workspace.purge("libb", yes=True)


@pytest.mark.parametrize(
    ("source", "origin"),
    [
        ("pypi:Py_Lib == 1.0", "pypi:py-lib"),
        ("git+https://me:word@host/group/Acme/Lib.git@v1/2", "acme/lib"),
        ("git@host:acme/lib.git", "acme/lib"),
        ("acme/lib@0123abc", "acme/lib"),
        ("file:///srv/lib/.git@main", "/srv/lib"),
        ("/srv/at@home/", "/srv/at@home"),
    ],
)
def test_a_source_is_known_whatever_its_revision_and_spelling(source, origin):
    assert origin_of(source) == origin


def test_rows_under_another_name_or_none_go_too_and_what_is_shared_stays(workspace):
    other = {"task_id": "parked", "external_id": "x", "repo_id": "acme-lib"}
    waiting = {"task_id": None, "episode_id": None, "prompt": None}
    statement = row_of(r.Verifier, "lib").statement
    theirs = id_of("lib-extra", "task_id")
    append(
        workspace,
        row_of(r.ParkedTask, "lib", source="acme/lib@0123abc", duplicate_of=theirs, **other),
        r.Exclusion(name="x"),
        row_of(r.ParkedRollout, "lib", rollout_id="a", external_id="acme__lib-7", **waiting),
        row_of(
            r.ParkedRollout,
            "lib",
            rollout_id="b",
            **waiting | {"prompt": f"Do:\n{statement}"},
            external_id=None,
        ),
        row_of(r.ParkedRollout, "lib-extra", rollout_id="c", external_id="who", **waiting),
        row_of(r.Rollout, "lib", rollout_id="d", episode_id=id_of("lib-extra", "episode_id")),
        row_of(r.Transcript, "lib", episode_id="of a killed run"),
        row_of(r.Environment, "lib", environment_id="empty", version="", tree_id=""),
        row_of(r.Environment, "lib-extra", environment_id="on it", base_id="empty"),
    )
    result = workspace.purge("git@elsewhere:acme/lib.git", yes=True)
    assert (result.repo_id, result.repo_ids) == ("lib", ["acme-lib", "lib"])
    assert (result.ownerless_rows, result.unplaced_rollouts) == ({"transcripts": 1}, 1)
    left = every_row(workspace)
    assert [row["environment_id"] for row in left.pop("environments")][1:] == ["empty", "on it"]
    assert GONE not in str(left)
    assert rows(workspace, "select count(*) from transcripts") == [(1,)]
    assert rows(workspace, "select rollout_id from rollouts where task_id is null") == [("c",)]
    assert rows(workspace, "select task_id, never_train from tasks") == [(theirs, True)]


def test_it_waits_for_no_export_and_no_schedule_and_says_so(workspace):
    context = context_of(workspace)
    for obstacle, words in (
        (copying(context), "An export or a report"),
        (locked(context.layout.schedule_lock, wait=False), "taskmill schedule"),
    ):
        with obstacle, pytest.raises(Fault, match=words):
            workspace.purge("lib", yes=True)
    assert rows(workspace, "from purges") == []


@pytest.mark.system
def test_a_kill_at_any_step_leaves_it_refused_and_a_repeat_finishes(original, tmp_path):
    program = [sys.executable, killing.__file__, "lib"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    expected, seen = every_row(original)["tasks"][1:], set()
    with subprocess.Popen(program, **pipes) as purger:
        for step in range(2, 100, 3):
            workspace = Workspace(shutil.copytree(original.root, tmp_path / str(step), True))
            print(workspace.root, step, file=purger.stdin, flush=True)
            if (status := int(purger.stdout.readline())) == 0:
                break
            assert status == -signal.SIGKILL
            seen.update(
                rows(workspace, "select (select count(*) from tasks), finished from purges")
            )
            for command in (
                workspace.compact,
                workspace.report,
                lambda w=workspace: w.export("warehouse"),
            ):
                with pytest.raises(Refused, match="taskmill purge lib --yes"):
                    command()
            assert workspace.purge("lib", yes=True).checkpoints[0].rollouts == 1
            assert (holding(workspace.root, GONE), every_row(workspace)["tasks"]) == ([], expected)
    assert seen == {(2, False), (1, False)}


@pytest.mark.system
def test_a_real_repository_goes_with_its_caches_and_exports_and_cannot_come_back(
    sampled, bwrap, tmp_path
):
    workspace = with_own_cache(sampled, tmp_path / "workspace", sources=["pypi:tally==1.0"])
    root, context = workspace.root, context_of(workspace)
    workspace.import_tasks(saved(tmp_path / "adders.jsonl", adder(1)))
    ((task_id, statement, marker),) = rows(
        workspace,
        "select task_id, statement, function from tasks where repo_id = 'tally' "
        "and function like '%\\_%' escape '\\' order by length(function) desc, 1 limit 1",
    )
    outside = workspace.export("hf", tmp_path / "outside").folder
    inside = shutil.copytree(outside, root / "exports/unrecorded")
    (root / "exports/latest").symlink_to(inside.name)
    manifest = json.dumps({"taskmill": "1", "format": "hf", "verifiers": {"another": 1}})
    theirs = written(root / "data/theirs/manifest.json", manifest)
    assert marker in str(every_row(workspace))

    result = workspace.purge("pypi:tally==1.0", yes=True)

    assert holding(root, marker) == []
    assert [export.place for export in result.exports] == [str(outside), "exports/unrecorded"]
    assert [copy.kind for copy in result.copies] == ["hf", "source", "settings"]
    assert (os.listdir(root / "exports"), outside.exists(), theirs.exists()) == ([], True, True)
    assert workspace.grade(
        "Add/1", context.problem(workspace.show("Add/1")["task_id"]).task.reference_patch
    ).success

    with pytest.raises(Refused, match="tally, which was purged"):
        workspace.export(manifest=outside, folder=tmp_path / "again")
    folder = shutil.copytree(TALLY, tmp_path / "under-another-name")
    failed = workspace.add("pypi:tally==2.0", str(folder)).failed
    assert ["tally was purged" in cause for cause in failed.values()] == [True, True]
    assert refresh_sources(context, ()).failed == {}
    attempts = [
        {"task": task_id, "submission": {"patch": PATCH}, "steps": []},
        {"prompt": f"Please:\n{statement}", "submission": {"patch": PATCH}, "steps": []},
    ]
    with pytest.raises(Refused, match="tally was purged"):
        workspace.import_rollouts(saved(tmp_path / "own.jsonl", *attempts), checkpoint="late")
    assert holding(root, marker) == []


def test_a_repository_that_was_never_here_is_refused_in_imports_and_the_catalogue(
    workspace, tmp_path
):
    assert workspace.purge("pytoolz/toolz", yes=True).rows.keys() <= {"bad_rows"}
    assert not any("toolz" in name for name in _unused_catalogue(context_of(workspace)))
    row = {"patch": PATCH, "base_commit": "0123abc", "FAIL_TO_PASS": ["a"], "test_patch": PATCH}
    barred, free = (
        row | {"instance_id": f"{name.replace('/', '__')}-1", "repo": name}
        for name in ("pytoolz/toolz", "acme/free")
    )
    with pytest.raises(Refused, match="toolz was purged"):
        workspace.import_tasks(saved(tmp_path / "barred.jsonl", barred))
    attempts = [prediction(each["instance_id"]) for each in (barred, free)]
    files = saved(tmp_path / "a.jsonl", barred, free), saved(tmp_path / "b.jsonl", *attempts)
    fresh = Workspace(tmp_path / "fresh")
    fresh.add_checkpoint("base")
    fresh.purge("pytoolz/toolz", yes=True)
    result = fresh.import_rollouts(*files, checkpoint="base")
    assert (result.new, result.known, result.purged) == (1, 0, 1)
    found = "select external_id from tasks union all select external_id from rollouts"
    assert rows(fresh, found) == [("acme__free-1",)] * 2


def test_a_running_gym_stores_and_serves_no_more_of_it(adders, bwrap, tmp_path):
    workspace = with_own_cache(adders, tmp_path / "workspace")
    workspace.import_tasks(saved(tmp_path / "more.jsonl", adder(7) | {"task_id": "More/7"}))
    workspace.add_checkpoint("base", prompt_price=1, output_price=10, efforts=[LOW])
    run = {"run": "r", "effort": "low"}
    with workspace.gym(base="base") as gym:
        episode = gym.reset("Add/1", **run)
        episode.step(f"{GONE}\n{adding(1)}", **USED)
        Workspace(workspace.root).purge("add", yes=True)
        for request in (episode.finish, lambda: gym.reset("Add/2", **run)):
            with pytest.raises(BadInput, match="add was purged"):
                request()
        assert gym.grade("More/7", **run, reply={"content": adding(7), **USED}).success
    assert holding(workspace.root / "generations", GONE) == []
    assert rows(workspace, "select count(*) from rollouts") == [(1,)]


def built(api, dockerfile, tag=None):
    with tarfile.open(fileobj=(context := io.BytesIO()), mode="w") as archive:
        member = tarfile.TarInfo("Dockerfile")
        member.size = len(dockerfile)
        archive.addfile(member, io.BytesIO(dockerfile.encode()))
    context.seek(0)
    events = list(api.build(fileobj=context, custom_context=True, tag=tag, rm=True, decode=True))
    return next(event["aux"]["ID"] for event in events if "aux" in event)


def test_its_images_go_once_the_engine_answers_and_shared_ones_stay(
    original, docker, tmp_path, monkeypatch
):
    root = shutil.copytree(original.root, tmp_path / "workspace", symlinks=True)
    workspace, base = Workspace(root, settings()), base_name(BASE_IMAGE, PYTHON_VERSION)
    with engine() as api:
        before = set(api.images(all=True, quiet=True))
        shared = built(api, f"FROM {base}\nENV A=shared")
        own = built(api, f"FROM {shared}\nCOPY Dockerfile /{GONE}\nENV A=own", "acme/lib:1")
        api.tag(own, "mirror.example/lib", "2")
        built(api, f"FROM {own}\nENV A=child\nLABEL {REPO_LABEL}=lib", "taskmill/lib:child")
        built(api, f"FROM {base}\nENV A=stale", "taskmill/lib:stale")
        api.create_container(own, "true", labels={"taskmill": "sandbox"}, network_disabled=True)
        task = row_of(r.Task, "lib", image_digest="mirror.example/lib@sha256:0")
        images = (own, shared, image_id(api, base))
        append(workspace, *(replace(task, task_id=image, image=image) for image in images))
        append(workspace, row_of(r.Task, "lib-extra", task_id="theirs", image=shared))

        with monkeypatch.context() as patch:
            patch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
            done = taskmill("purge", "lib", "--yes", "--json", "-w", root, NO_COLOR="1")
        (problem,) = json.loads(done.stdout)["problems"]
        assert (done.returncode, "No Docker engine answers" in problem) == (1, True)
        assert holding(root, GONE) == []

        result = workspace.purge("lib", yes=True)
        left = set(api.images(all=True, quiet=True)) - before
        api.remove_image(shared)
    assert (left, result.problems, len(result.images)) == ({shared}, [], 3)
    assert [copy.kind for copy in result.copies].count("shared image") == 2
    assert r.Copy("registry", "mirror.example/lib@sha256:0") in result.copies
