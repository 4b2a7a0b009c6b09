import shutil
import socket
import subprocess
from contextlib import contextmanager
from dataclasses import replace

import pytest
from helpers import (
    WHEELS,
    containers,
    context_of,
    patch_with,
    problem_of,
    require,
    rows,
    saved,
    settings,
    solved,
    value,
)
from histories import commit, git, postage_repository
from images import FILLER, PAD, attempted, eval_script, image_of, row_of, shell_row

from taskmill.api import Workspace
from taskmill.api.adding import configured_sources
from taskmill.environments.git import make_patch
from taskmill.environments.pools.harbor import read_harbor
from taskmill.environments.projects import wheel_files
from taskmill.environments.sandboxes.dockerfiles import build_image
from taskmill.environments.sandboxes.engine import engine
from taskmill.environments.sandboxes.fetching import ImageStore, NoImage
from taskmill.environments.sandboxes.images import image_id
from taskmill.environments.trees import File, read_tree, write_tree
from taskmill.environments.workers import Worker
from taskmill.verifiers.harbor_rows import may_be_row
from taskmill.verifiers.listed_tests import Listing, listed_files

PRICES = "postage/prices.py"
SPACED = """

import pytest


@pytest.mark.parametrize("label", ["one coin", "one note"])
def test_labels(label):
    assert round_up(len(label)) == 10
"""
SEARCH = "git -P log --all --oneline; git cat-file --batch-all-objects --batch | grep -c 3:-"


@pytest.fixture
def workspace(index, docker, tmp_path):
    return Workspace(tmp_path / "workspace", settings())


def postage_row(folder):
    postage_repository(folder)
    git(folder, "reset", "-q", "--hard", "HEAD~")
    commit(folder, "More tests", {"tests/test_cash.py": SPACED})
    git(folder, "reset", "-q", "--soft", "HEAD~2")
    commit(folder, "Add round_up", {})
    return row_of(
        folder,
        "HEAD",
        "postage",
        "tests",
        problem_statement="Add round_up(cents, coin=5) to postage.prices. It rounds up to a coin.",
        FAIL_TO_PASS=["tests/test_cash.py::test_round_up", "tests/test_cash.py::test_labels[one"],
        PASS_TO_PASS=["test_light (tests.prices.Prices)", "[100%]"],
    )


def with_pytest(bench):
    """Version 7, the oldest that our plugin works with."""
    (site,) = bench.runtime.glob("lib/*/site-packages")
    files = {path: file for path, file in read_tree(site).items() if "pytest" not in path}
    files |= wheel_files(next(WHEELS.glob("pytest-7.*")).read_bytes())
    return "ENV PYTHONPATH=/site", {f"site/{path}": file for path, file in files.items()}


def test_a_python_row_is_a_task_like_our_own_and_its_image_gives_more(workspace, tmp_path):
    before, row = containers(), postage_row(tmp_path / "postage")
    site = "usr/local/lib/python3.11/dist-packages"
    installed = {
        f"{site}/postage/{p}": f for p, f in read_tree(tmp_path / "postage/postage").items()
    }
    mirror = "RUN git clone --mirror /testbed /srv/mirror"
    row["image"] = image_of(tmp_path / "postage", row["base_commit"], mirror, installed)
    assert workspace.import_tasks(saved(tmp_path / "rows.jsonl", row)).admitted == 1
    ((task_id, failing, image),) = rows(
        workspace, "select task_id, fail_to_pass, image from tasks where not weak_verifier"
    )
    assert image == row["image"]
    assert [name.partition("::")[2] for name in failing] == [
        *("test_round_up", "test_labels[one coin]", "test_labels[one note]")
    ]
    problem = problem_of(workspace, "true")
    with Worker(problem.bench, problem.start) as worker:
        search = "grep -rl remainder_in_cents /usr/local /opt /testbed/; ls -A /srv"
        assert worker.shell(search)[1] == ""
    assert attempted(workspace, f"git apply <<'END'\n{row['patch']}END") == [False, True]

    wrong = (b"-cents % coin", b"-cents % coin if cents < 400 else 0")
    patch = patch_with(problem, solved(problem), {PRICES: wrong})
    assert workspace.grade(task_id, patch).success
    prediction = {"instance_id": row["instance_id"], "model_patch": patch.decode()}
    workspace.import_rollouts(saved(tmp_path / "preds.jsonl", prediction), checkpoint="theirs")
    assert workspace.harden(rounds=1, checkpoints=["theirs"]).rounds[0].false_positives == 1
    assert [workspace.grade(task_id, p).success for p in (patch, row["patch"])] == [False, True]

    assert workspace.grow(factor=3).reached and workspace.overlay(to=1).reached
    grown = rows(
        workspace, "select task_id, reference_patch, image from tasks where external_id is null"
    )
    assert [image for *_, image in grown] == [row["image"]] * 2
    assert workspace.grade(*grown[0][:2]).success
    assert workspace.validate().pool == 3
    assert containers() <= before


def row_unfit_for_our_plugin(folder, bench):
    row = postage_row(folder)
    steps, files = with_pytest(bench)
    files["site/sitecustomize.py"] = File(
        b"import os\nif os.getuid():\n    import sys; sys.modules['postage'] = None\n"
    )
    return row | {"image": image_of(folder, row["base_commit"], steps, files)}


def test_a_row_that_our_plugin_cannot_run_falls_back_on_pytest_in_its_image(
    workspace, bench, tmp_path
):
    row = row_unfit_for_our_plugin(tmp_path / "postage", bench)
    assert workspace.import_tasks(saved(tmp_path / "rows.jsonl", row)).admitted == 1
    task_id = value(workspace, "select task_id from tasks where weak_verifier")
    assert "by pytest, in its own image" in value(workspace, "select reason from verifiers")
    assert list((workspace.root / "environments").iterdir()) == []
    hook = make_patch({}, {"conftest.py": File(b"import postage.prices as p\np.round_up = 1\n")})
    assert workspace.grade(task_id, row["patch"]).success
    assert workspace.grade(task_id, hook).grade.ignored_paths == ["conftest.py"]
    assert workspace.validate(recheck="all").pool == 1
    assert rows(workspace, "select task_id, outcome from rechecks") == [(task_id, "holds")]


@contextmanager
def outage():
    """Of the package index. A port that is bound and not listened on refuses every connection."""
    with socket.socket() as closed, pytest.MonkeyPatch.context() as patch:
        closed.bind(("127.0.0.1", 0))
        patch.setenv("UV_DEFAULT_INDEX", f"http://127.0.0.1:{closed.getsockname()[1]}/simple")
        patch.setenv("UV_HTTP_RETRIES", "0")
        yield


def test_a_row_that_needs_pytest_waits_out_an_outage_for_the_whole_grader(workspace, tmp_path):
    folder = tmp_path / "half"
    test = "import unittest\nfrom half import half\n\n\nclass Half(unittest.TestCase):\n"
    test += "    def test_odd(self):\n        self.assertEqual(half(3), 1)\n"
    commit(
        folder, "Start", {"half.py": "def half(n):\n    return n / 2\n", "tests/__init__.py": ""}
    )
    commit(folder, "Fix", {"half.py": ("n / 2", "n // 2"), "tests/test_half.py": test})
    row = row_of(folder, "HEAD", "half.py", "tests", problem_statement="half(3) should be 1.")
    row |= {"FAIL_TO_PASS": ["test_odd (tests.test_half.Half.test_odd)"], "PASS_TO_PASS": []}
    row["eval_script"] = eval_script(row, "tests", "python3 -m unittest -v tests.test_half")
    row |= {"log_parser": "parse_log_django", "image": image_of(folder, row["base_commit"])}
    path, query = saved(tmp_path / "rows.jsonl", row), "select status, weak_verifier from tasks"
    with outage():
        reasons = workspace.import_tasks(path).reasons
    assert value(workspace, "select status from tasks") == "unverified"
    assert "again once the index answers" in reasons[row["instance_id"]]
    workspace.import_tasks(path)
    assert rows(workspace, query) == [("admitted", False)]


@pytest.mark.parametrize("builds", [True, False])
def test_a_clone_gives_way_to_a_weaker_verifier_only_if_the_index_is_not_why_it_fails(
    index, docker, bwrap, bench, tmp_path, builds
):
    row, clone = row_unfit_for_our_plugin(tmp_path / "postage", bench), [str(tmp_path / "postage")]
    table = {} if builds else {"postage": {"extra_requirements": ["not-on-the-index"]}}
    workspace = Workspace(tmp_path / "workspace", settings(source=table))
    path = saved(tmp_path / "rows.jsonl", row)
    with outage():
        assert workspace.import_tasks(path, repositories=clone).unverified == 1
    assert workspace.import_tasks(path, repositories=clone).admitted == 1
    assert value(workspace, "select weak_verifier from tasks") == (not builds)


def test_a_row_whose_bug_cuts_its_tests_short_still_gets_the_whole_grader(workspace, tmp_path):
    folder, code = (
        tmp_path / "half",
        "import os\n\n\ndef half(n):\n    return n // 2 if n else os._exit(1)\n",
    )
    test = "from half import half\n\n\ndef test_{0}():\n    assert half({0}) == {1}\n"
    commit(folder, "Start", {"half.py": code, "tests/test_b.py": test.format(4, 2)})
    commit(folder, "Fix", {"half.py": ("os._exit(1)", "0"), "tests/test_a.py": test.format(0, 0)})
    lists = {
        "FAIL_TO_PASS": ["tests/test_a.py::test_0"],
        "PASS_TO_PASS": ["tests/test_b.py::test_4"],
    }
    row = row_of(folder, "HEAD", "half.py", "tests", problem_statement="half(0) dies.", **lists)
    row["image"] = image_of(folder, row["base_commit"])
    workspace.import_tasks(saved(tmp_path / "rows.jsonl", row))
    found = rows(workspace, "select weak_verifier, fail_to_pass, pass_to_pass from tasks")
    assert found == [(False, *lists.values())]


def test_another_runner_is_read_by_the_parser_that_its_row_names(workspace, tmp_path):
    row = shell_row(tmp_path / "pad")
    fixed = {"usr/lib/pad.sh": File(PAD.replace(*FILLER).encode())}
    row["image"] = image_of(tmp_path / "pad", "HEAD", "RUN git clone . /srv/clone", fixed)
    rebench = {key: row[key] for key in row.keys() - {"eval_script", "log_parser"}}
    rebench["install_config"] = {"test_cmd": ["sh test/pad.sh"], "log_parser": "parse_log_tap"}
    others = [
        {**rebench, "instance_id": "rebench", "base_commit": "1" * 40},
        {**row, "instance_id": "unknown", "base_commit": "2" * 40, "log_parser": "parse_log_mine"},
        {**row, "instance_id": "bare", "base_commit": "3" * 40, "eval_script": ""},
    ]
    result = workspace.import_tasks(saved(tmp_path / "rows.jsonl", row, *others))
    assert (result.admitted, result.quarantined) == (1, 1)
    assert configured_sources(context_of(workspace)) == []  # so a refresh adds no starters
    assert "near-duplicate" in result.reasons["rebench"]  # which is told only once it has passed
    assert "no log parser 'parse_log_mine'" in result.reasons["unknown"]
    assert "no `eval_script` with a `log_parser`" in result.reasons["bare"]

    problem = context_of(workspace).problem(
        task_id := value(workspace, "select task_id from tasks where status = 'admitted'")
    )
    forged = patch_with(problem, problem.start, {"test/pad.sh": b"echo 'ok 1 takes a filler'\n"})
    broken = patch_with(problem, problem.start, {"lib/pad.sh": b"pad() { echo ..a; }\n"})
    found = [workspace.grade(task_id, patch).grade for patch in (row["patch"], forged, broken)]
    assert [grade.failed_tests for grade in found] == [[], ["takes a filler"], ["pads on the left"]]
    with problem.started() as box:
        said = box.run(SEARCH, 60)[1]
        assert box.run("grep -rl 3:- /usr/lib/pad.sh; find /srv -name .git", 60)[1] == ""
    assert said.split()[-3:] == ["Initial", "commit", "0"] and said.count("\n") == 2


def harbor_task(folder, image, solution, tests):
    files = {
        "task.toml": f'[environment]\ndocker_image = "{image}"\nallow_internet = false\n',
        "instruction.md": f"Do the {folder.name} task.",
        "solution/solve.sh": solution,
        "tests/test.sh": f"({tests}) && echo 1 > /logs/verifier/reward.txt",
    }
    write_tree({path: File(text.encode()) for path, text in files.items()}, folder)


def test_a_harbor_task_s_history_is_shown_only_if_it_is_about_that(workspace, tmp_path):
    row, pool = shell_row(tmp_path / "pad"), tmp_path / "pool"
    later = git(tmp_path / "pad", "rev-list", "--all", "-1", f"^{row['base_commit']}").strip()
    tests = f"git checkout {later} -- test && ! sh test/pad.sh | grep 'not ok'"
    harbor_task(pool / "coding", row["image"], f"git apply <<'END'\n{row['patch']}END", tests)
    harbor_task(
        pool / "recovery", row["image"], f"git checkout {later}", "grep -q tr' ' lib/pad.sh"
    )
    above = image_of(tmp_path / "pad", row["base_commit"], "WORKDIR /")
    solution = f"cd testbed; git apply <<'END'\n{row['patch']}END"
    harbor_task(pool / "below", above, solution, f"cd testbed; {tests}")
    assert workspace.import_tasks(pool).admitted == 3
    seen = {}
    for name, task_id in rows(workspace, "select external_id, task_id from tasks"):
        with context_of(workspace).problem(task_id).started() as box:
            seen[name] = box.run(f"git -C /testbed cat-file -e {later}", 60)[0] == 0
    assert seen == {"below": False, "coding": False, "recovery": True}


def test_a_harbor_task_that_only_pytest_judges_gets_the_whole_grader(workspace, bench, tmp_path):
    row, pool = postage_row(tmp_path / "postage"), tmp_path / "pool"
    image = image_of(tmp_path / "postage", row["base_commit"], *with_pytest(bench))
    solution = f"git apply <<'END'\n{row['patch']}END"
    tests = f"git apply <<'END' &&\n{row['test_patch']}END\npython3 -m pytest tests/test_cash.py"
    harbor_task(pool / "plain", image, solution, tests)
    harbor_task(
        pool / "strict", image, solution, f"cp {PRICES} /tmp/p; {tests} && grep -q coin /tmp/p"
    )
    assert workspace.import_tasks(pool).admitted == 2
    query = "select kind, weak_verifier, len(fail_to_pass) from tasks order by external_id"
    assert rows(workspace, query) == [("history", False, 3), ("terminal", True, 0)]
    task_id = value(workspace, "select task_id from tasks where kind = 'history'")
    assert [workspace.grade(task_id, p).success for p in (row["patch"], "")] == [True, False]


@pytest.mark.parametrize(
    ("tests", "is_row"),
    [
        (
            "source /opt/conda/bin/activate; conda activate a; cd /app; uv run pytest -q /tests",
            True,
        ),
        (
            "git checkout 1234567 tests; python -m pytest | tee /tmp/log; grep -q passed /tmp/log",
            True,
        ),
        ("pytest && ! grep -rn 'print(' pkg", False),
        ("pytest && ! grep -r print", False),
        ("pytest && python -m mypy pkg", False),
        ("pytest && git diff --quiet pkg/frozen.py", False),
        ("pytest && bash /tests/more.sh", False),
        ("pytest && . /tests/more.sh", False),
        ("npm test", False),
    ],
)
def test_a_script_that_may_check_more_than_pytest_does_keeps_its_task(tmp_path, tests, is_row):
    harbor_task(tmp_path, "image", "true", tests)
    assert may_be_row(read_harbor(tmp_path)) == is_row


def test_an_image_whose_user_is_not_root_is_that_user_s_to_work_in(workspace, tmp_path):
    row = shell_row(tmp_path / "pad")
    image = image_of(tmp_path / "pad", row["base_commit"], "RUN chown -R 99 .\nUSER 99")
    solution = "id -u > who && git add who && git commit -qm Who"
    harbor_task(tmp_path / "task", image, solution, "git show HEAD:who | grep -x 99")
    assert workspace.import_tasks(tmp_path / "task").reasons == {}


@pytest.fixture
def registry(docker, tmp_path):
    require(shutil.which("docker-registry"), "It needs Debian's docker-registry.")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    storage = f"storage:\n  filesystem:\n    rootdirectory: {tmp_path / 'registry'}"
    (tmp_path / "registry.yml").write_text(f"version: 0.1\nhttp:\n  addr: {address}\n{storage}\n")
    command = ["docker-registry", "serve", tmp_path / "registry.yml"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL) as server:
        assert any(b"listening on" in line for line in server.stderr)
        yield address
        server.kill()


def test_pulled_images_stay_under_the_budget_and_come_back_by_their_digest(registry):
    def publish(name, contents):
        recipe = File(b"FROM scratch\nCOPY data /\n")
        made = build_image({"Dockerfile": recipe, "data": File(contents * 10**6)})
        with engine() as api:
            api.tag(made, f"{registry}/{name}")
            assert "error" not in api.push(f"{registry}/{name}")
            api.remove_image(made, force=True)
        return made

    def present():
        with engine() as api:
            return "".join(name for name, made in ids.items() if image_id(api, made))

    ids, store = {n: publish(n, n.encode()) for n in "abc"}, ImageStore(pull=True, disk_gb=0.0025)

    def find(name, store=store):
        return store.find([f"{registry}/{name}"], f"{registry}/{name}")

    with pytest.raises(NoImage, match="set `pull = true`"):
        find("a", replace(store, pull=False))
    with pytest.raises(NoImage, match="cannot be pulled"):
        find("absent")
    a, b = find("a"), find("b")
    assert a.id == ids["a"] and a.digest.startswith(f"{registry}/a@sha256:")
    with store.using(a):
        pass
    find("c")
    assert present() == "ac"  # b was used longest ago
    publish("b", b"another")
    with store.using(a), replace(store, disk_gb=0).using(b) as again:
        assert (again, present()) == (ids["b"], "ab")  # though its tag has moved
    with engine() as api:
        api.tag(a.id, "mine")
    find("c", replace(store, disk_gb=0))
    assert present() == "ac"
    with engine() as api:
        for name in "ac":
            api.remove_image(ids[name], force=True)


@pytest.mark.parametrize(
    ("listed", "found"),
    [
        ("t/a.py::test_x[log(photon", [0, 1]),
        ("t/a.py::test_x[log(photon / s)] ", [0]),
        ("t/a.py::test_y[[1]", [2]),
        ("t/a.py::test_x", []),
        ("test_z (t.b.Case)", [4]),
        ("test_z (t.b.Case.test_z)", [4]),
        ("test_z", [3, 4]),
        ("[100%]", []),
    ],
)
def test_a_listed_id_stands_for_the_tests_that_it_was_cut_from(listed, found):
    ids = ["t/a.py::test_x[log(photon / s)]", "t/a.py::test_x[log(photon m)]"]
    ids += ["t/a.py::test_y[[1] 2]", "t/a.py::Case::test_z", "t/b.py::Case::test_z"]
    assert Listing(ids).find(listed) == [ids[number] for number in found]


def test_a_row_s_test_files_are_told_from_its_ids_or_else_its_patch():
    tree = dict.fromkeys(["tests/a/tests.py", "tests/test_b.py", "tests/test_c.py", "a/tests.txt"])
    changed = ["tests/test_c.py", "tests/conftest.py"]
    listed = ["test_x (a.tests.Case)", "tests/test_b.py::test_y", "gone.py::test_y"]
    assert listed_files(listed, changed, tree) == ["tests/a/tests.py", "tests/test_b.py"]
    assert listed_files(["test_bare", "a title"], changed, tree) == ["tests/test_c.py"]
