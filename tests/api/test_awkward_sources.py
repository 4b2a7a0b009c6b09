import glob
import json
import os
import shutil

import pytest
from awkward import (
    BUILD_IMAGE,
    DIGITS,
    PASSWORD,
    SERVICES,
    files_with_password,
    has_password,
    ledger_repository,
    private_host,
)
from helpers import (
    BASE_IMAGE,
    containers,
    context_of,
    patch_with,
    problem_of,
    require,
    rows,
    settings,
    solved,
    value,
)
from histories import commit, git, postage_repository
from model_server import ModelServer, call, turn_of

from taskmill.api import BadInput, Workspace
from taskmill.api.settings_file import read_settings
from taskmill.environments.projects import split_additions
from taskmill.environments.sandboxes.engine import engine
from taskmill.environments.sandboxes.images import own_image_name
from taskmill.environments.trees import File, read_tree
from taskmill.environments.workers import Worker


@pytest.fixture
def host(index, tmp_path, monkeypatch):
    monkeypatch.setenv("ACME_TOKEN", PASSWORD)
    with private_host(tmp_path / "host") as address:
        yield address


def workspace_for(folder, table, **sections):
    chosen = settings(source={folder.name: table}, pool={}, **sections)
    return Workspace(folder.with_name("workspace"), chosen)


def grown_ledger(tmp_path, host, **table):
    folder = ledger_repository(tmp_path / "ledger")
    private = {"secrets": ["ACME_TOKEN"], "indexes": [f"{host}/simple"]}
    workspace = workspace_for(folder, {**SERVICES, **private, **table})
    assert workspace.add(str(folder)).failed == {}
    assert rows(workspace, "select stable_tests, excluded_tests from environments") == [(5, 0)]
    assert workspace.grow(to=1, kinds=["history"]).reached
    return workspace


def check_grading_of_c(workspace):
    problem = problem_of(workspace, "kind = 'history'")
    task_id, right = problem.task.task_id, solved(problem)

    def grade(tree, changes):
        return workspace.grade(task_id, patch_with(problem, tree, changes)).grade

    assert grade(right, {DIGITS: (b"labs(number)", b"number < 0 ? -number : number")}).verified
    assert "check_digit(-" in grade(right, {DIGITS: (b"labs(number)", b"number")}).reason
    broken = grade(right, {DIGITS: (b"labs(number);", b"labs(number)")})
    assert (broken.outcome, broken.reason[:35]) == ("fail", "It does not compile: csrc/digits.c:")
    return problem


@pytest.mark.system
def test_c_a_database_and_a_private_index_need_only_settings(bwrap, host, tmp_path):
    has_tools = shutil.which("gcc") and glob.glob("/usr/lib/postgresql/*/bin/initdb")
    require(has_tools, "It needs gcc, and PostgreSQL in /usr/lib/postgresql.")
    workspace = grown_ledger(tmp_path, host)
    problem = check_grading_of_c(workspace)
    (module,) = problem.bench.environment.compiled
    smuggled = {module: (problem.bench.folder / "compiled" / module).read_bytes()}
    result = workspace.grade(problem.task.task_id, patch_with(problem, problem.start, smuggled))
    assert (result.success, result.grade.ignored_paths) == (False, [module])

    refund = "python -c 'import ledger; print(ledger.check_digit(-58))'"
    commands = [
        f"{refund}; python -c 'import ledger; ledger.Books().enter(7)'; sleep 600 &",
        "python -c 'import ledger; print(ledger.Books().balance())'; cat /proc/*/comm | grep sleep",
        f"sed -i 's/for (; number;/for (number = labs(number); number;/' {DIGITS}; "
        f"{problem.bench.environment.build_command} 2>/dev/null; {refund}; git status --short",
    ]
    turns = [*(call("shell", command=command) for command in commands), call("finish")]
    with ModelServer(lambda asked: turns[turn_of(asked)]) as server:
        workspace.add_checkpoint("c", endpoint=server.url, model="m")
        workspace.rollout("c", group_size=1)
    seen = [m["content"] for m in server.requests[-1]["messages"] if m["role"] == "tool"]
    assert seen[0].startswith("-3\n")  # as the start's code has it, and not the reference's
    assert seen[1].startswith("7\n") and "sleep" not in seen[1]
    assert seen[2].startswith(f"3\n M {DIGITS}\n") and "??" not in seen[2]
    ((success, patch),) = rows(workspace, "select success, patch from graded_rollouts")
    assert success and patch.count("diff --git") == 1
    assert files_with_password(workspace.root) == []


def test_the_same_in_an_image_which_keeps_no_password(docker, host, tmp_path):
    require(BUILD_IMAGE, "TASKMILL_TEST_BUILD_IMAGE names no image with gcc and PostgreSQL.")
    before = containers()
    workspace = grown_ledger(tmp_path, host, image=BUILD_IMAGE, setup=["echo $ACME_TOKEN | wc -c"])
    problem = check_grading_of_c(workspace)
    assert files_with_password(workspace.root) == []
    with engine() as api:
        name = own_image_name(problem.bench.environment)  # whose layers hold the built image's
        assert not has_password(b"".join(api.get_image(name)))
    assert containers() <= before


def test_a_dockerfile_s_copies_of_the_repository_are_out_of_an_agent_s_reach(
    index, docker, tmp_path
):
    folder = postage_repository(tmp_path / "postage")
    commit(folder, "Keep a file out of images", {".dockerignore": "*.key\n", "a.key": "round_up"})
    stages = [
        f"FROM {BASE_IMAGE} AS first",
        "COPY . /app",
        "RUN touch /own-tool",
        f"FROM {BASE_IMAGE}",
    ]
    stages += ["COPY --from=first /own-tool /", "COPY . /app", "RUN cp -r /app/postage /srv/"]
    (tmp_path / "Dockerfile").write_text("\n".join(stages))
    with engine() as api:
        nameless = set(api.images(quiet=True, filters={"dangling": True}))
    (tmp_path / "taskmill.toml").write_text(
        '[images]\npull = false\n[source.postage]\ndockerfile = "./Dockerfile"\n'
    )
    workspace = Workspace(tmp_path / "workspace", tmp_path / "taskmill.toml")
    assert workspace.add(str(folder)).built and workspace.add(str(folder)).unchanged
    bench = context_of(workspace).bench(value(workspace, "select environment_id from sources"))
    with Worker(bench, {}) as worker:
        search = "ls /own-tool; grep -rlE 'round_up' /app /srv /testbed/ /opt /usr/local /root"
        assert worker.shell(f"{search} 2>/dev/null")[1] == "/own-tool\n"
    with engine() as api:
        assert set(api.images(quiet=True, filters={"dangling": True})) <= nameless


@pytest.mark.parametrize("place", ["host", "docker"])
def test_a_secret_that_a_build_would_keep_fails_it_and_is_never_shown(
    request, host, tmp_path, place
):
    folder = postage_repository(tmp_path / "postage")
    table = {"secrets": ["ACME_TOKEN"]}
    if place == "docker":
        request.getfixturevalue("docker")
        table["image"] = BASE_IMAGE
    said = []
    for command in (
        "echo ci:$ACME_TOKEN | base64 > .npmrc",
        "echo no login for $ACME_TOKEN >&2; false",
    ):
        workspace = workspace_for(folder, {**table, "setup": [command]})
        said += workspace.add(str(folder)).failed.values()
    assert "The secret ACME_TOKEN would be kept in" in said[0] and ".npmrc" in said[0]
    assert said[1].endswith("no login for ${ACME_TOKEN}")
    assert files_with_password(workspace.root) == []


def test_a_dockerfile_may_mount_a_secret_and_not_write_it_into_a_layer(
    docker, host, tmp_path, monkeypatch
):
    monkeypatch.setenv("PATH", f"/usr/bin:{os.environ['PATH']}")  # the engine's own client
    step = "RUN --mount=type=secret,id=ACME_TOKEN cp /run/secrets/ACME_TOKEN /token"
    folder = postage_repository(tmp_path / "postage")
    commit(folder, "Add an image", {"ci/Dockerfile": f"FROM {BASE_IMAGE}\n{step}\nRUN rm /token\n"})
    workspace = workspace_for(folder, {"secrets": ["ACME_TOKEN"], "dockerfile": "ci/Dockerfile"})
    failure = workspace.add(str(folder)).failed[str(folder)]
    assert "ACME_TOKEN would be kept in token in a layer of its Dockerfile's image" in failure
    with engine() as api:
        assert api.images("taskmill-built/draft") == []


def test_a_build_sees_only_its_own_secrets_and_needs_them_set(index, tmp_path, monkeypatch):
    folder = postage_repository(tmp_path / "postage")
    monkeypatch.setenv("UV_INDEX_ACME_PASSWORD", PASSWORD)
    tables = {
        "postage": {"setup": ['echo "[$UV_INDEX_ACME_PASSWORD]" >&2; false']},
        "other": {"secrets": ["UV_INDEX_ACME_PASSWORD"]},
    }
    workspace = Workspace(tmp_path / "workspace", settings(source=tables))
    assert workspace.add(str(folder)).failed[str(folder)].endswith("failed: []")
    unset = workspace_for(folder, {"secrets": ["NOT_SET"]}).add(str(folder))
    assert "the secret NOT_SET, and no such variable is set" in unset.failed[str(folder)]


@pytest.mark.system
def test_a_source_and_its_dependency_come_from_a_private_git_host(host, tmp_path):
    project = '[project]\nname = "{}"\nversion = "1"\ndependencies = {}\n'
    plain = host.replace("ci:${ACME_TOKEN}@", "")
    needs = json.dumps([f"units @ git+{plain}/units.git"])
    commit(
        tmp_path / "units",
        "Start",
        {"pyproject.toml": project.format("units", []), "units.py": "N = 2\n"},
    )
    files = {"pyproject.toml": project.format("double", needs)}
    files["double.py"] = "import units\n\n\ndef double(x):\n    return units.N * x\n"
    files["tests/test_it.py"] = (
        "import double\n\n\ndef test_it():\n    assert double.double(2) == 4\n"
    )
    commit(tmp_path / "double", "Start", files)
    for name in ("units", "double"):
        git(tmp_path, "clone", "-q", "--bare", name, f"host/{name}.git")
        git(tmp_path / f"host/{name}.git", "update-server-info")
    workspace = workspace_for(tmp_path / "double", {"secrets": ["ACME_TOKEN"], "git_hosts": [host]})
    assert workspace.add(f"{plain}/double.git").failed == {}
    pinned = git(tmp_path / "units", "rev-parse", "HEAD").strip()
    assert f"units @ git+{plain}/units.git@{pinned}" in value(
        workspace, "select lock from environments"
    )
    assert files_with_password(workspace.root) == []


def test_a_wrong_password_is_named_as_the_cause(host, tmp_path, monkeypatch):
    monkeypatch.setenv("ACME_TOKEN", "the wrong one")
    folder = postage_repository(tmp_path / "postage")
    table = {"secrets": ["ACME_TOKEN"], "indexes": [f"{host}/simple"]}
    result = workspace_for(folder, {**table, "extra_requirements": ["acme-units"]}).add(str(folder))
    assert "A server refused the login, so check ACME_TOKEN" in result.failed[str(folder)]


def test_what_set_up_copies_of_the_code_reaches_no_agent(index, docker, tmp_path):
    folder = postage_repository(tmp_path / "postage")
    copying = ["mkdir out && cp postage/prices.py out/ && echo 1 > out/data"]
    table = {"setup": copying, "image": BASE_IMAGE, "test_command": "true"}
    failure = workspace_for(folder, table).add(str(folder)).failed[str(folder)]
    assert "a copy of it in out/prices.py" in failure
    tree = read_tree(folder, ["postage/prices.py"]) | {"a.pyx": File(b"")}
    added = {"out.txt": tree["postage/prices.py"], "a.html": File(b"x"), "data": File(b"1")}
    assert split_additions(tree, added) == ({"data": File(b"1")}, {})


def test_a_service_that_does_not_start_is_named(index, bwrap, tmp_path):
    folder = postage_repository(tmp_path / "postage")
    table = {"start": ["true", "echo no such port >&2; false"]}
    failure = workspace_for(folder, table).add(str(folder)).failed[str(folder)]
    assert "`echo no such port >&2; false` failed: no such port" in failure
    unisolated = workspace_for(folder, table, sandbox={"backend": "process"})
    assert "need a loopback of their own" in unisolated.add(str(folder)).failed[str(folder)]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('indexes = ["https://ci:h0rse@example.com"]', "has a password written out"),
        ('setup = ["pip install git+https://h0rse@example.com/a"]', "has a password written out"),
        ('indexes = ["https://ci:${TOKEN}@example.com"]', "Add that name to `secrets`"),
        ('secrets = ["TOKEN=h0rse"]', "takes the names of variables"),
        ('image = "a"\ndockerfile = "b"', "not both"),
        ('variables = { PATH = "/bin" }', "sets PATH itself"),
        ("variables = { PORT = 5432 }", "must be a text in quotes"),
    ],
)
def test_bad_settings_are_refused_without_quoting_a_password(tmp_path, table, cause):
    (tmp_path / "taskmill.toml").write_text(f"[source.lib]\n{table}\n")
    with pytest.raises(BadInput) as raised:
        read_settings(tmp_path / "taskmill.toml")
    assert cause in str(raised.value) and "h0rse" not in str(raised.value)
