"""Images as other pools have them: the whole history in /testbed, and the library installed."""

from helpers import BASE_IMAGE, rows
from histories import commit, git
from model_server import ModelServer, call, turn_of

from taskmill.environments.sandboxes.dockerfiles import build_image
from taskmill.environments.trees import File, read_tree

PAD = 'pad() {\n  printf "%$2s" "$1"\n}\n'
PAD_TESTS = """. ./lib/pad.sh
n=0
is() { n=$((n + 1)); [ "$2" = "$3" ] && echo "ok $n $1" || echo "not ok $n $1"; }
is "pads on the left" "$(pad a 3)" "  a"
"""
FILLER = ('printf "%$2s" "$1"', 'printf "%$2s" "$1" | tr " " "${3:- }"')
FILLER_TESTS = 'is "takes a filler" "$(pad a 3 .)" "..a"\n'


def image_of(folder, at, steps="", files=None):
    """With the commit `at` checked out, and the later ones still in its history."""
    git(folder, "checkout", "-q", at)
    recipe = f"FROM {BASE_IMAGE}\nCOPY . /\nWORKDIR /testbed\n{steps}\n"
    context = {f"testbed/{path}": file for path, file in read_tree(folder).items()}
    return build_image({**context, **(files or {}), "Dockerfile": File(recipe.encode())})


def row_of(folder, at, code, tests, **fields):
    """For the commit `at`. `code` and `tests` are its folders."""
    return {
        "instance_id": f"own__{folder.name}-12",
        "repo": f"own/{folder.name}",
        "version": "1.0",
        "base_commit": git(folder, "rev-parse", f"{at}~").strip(),
        "patch": git(folder, "diff", f"{at}~", at, "--", code),
        "test_patch": git(folder, "diff", f"{at}~", at, "--", tests),
        **fields,
    }


def eval_script(row, tests, command):
    """In the shape that swebench gives one."""
    restore = f"git checkout {row['base_commit']} {tests}"
    lines = ["#!/bin/bash", "set -uxo pipefail", "cd /testbed", restore]
    lines += ["git apply -v - <<'END_OF_PATCH'", row["test_patch"], "END_OF_PATCH"]
    lines += [": '>>>>> Start Test Output'", command, ": '>>>>> End Test Output'", restore]
    return "\n".join(lines) + "\n"


def shell_row(folder):
    """A row that is not Python's, with its image. Its tests print TAP."""
    commit(folder, "Start", {"lib/pad.sh": PAD, "test/pad.sh": PAD_TESTS})
    commit(folder, "Let the filler be chosen", {"lib/pad.sh": FILLER, "test/pad.sh": FILLER_TESTS})
    row = row_of(
        folder,
        "HEAD",
        "lib",
        "test",
        problem_statement="Give `pad` in lib/pad.sh a third argument: the character to fill with.",
        FAIL_TO_PASS=["takes a filler"],
        PASS_TO_PASS=["pads on the left"],
        log_parser="parse_log_tap",
        eval_type="pass_and_fail",
    )
    script = eval_script(row, "test/pad.sh", "sh test/pad.sh")
    return row | {"eval_script": script, "image": image_of(folder, row["base_commit"])}


def attempted(workspace, command):
    """The successes of two agents, of which one runs the command and one does nothing."""
    firsts = [call("shell", command=command), call("shell", command="true")]
    with ModelServer(lambda asked: call("finish") if turn_of(asked) else firsts.pop()) as server:
        workspace.add_checkpoint("c", endpoint=server.url, model="m")
        workspace.rollout("c", group_size=2)
    query = "from graded_rollouts join steps using (rollout_id) where step = 1"
    return [
        found for (found,) in rows(workspace, f"select success {query} order by action <> 'true'")
    ]
