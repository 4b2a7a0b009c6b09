import threading
from dataclasses import replace

import pytest
from helpers import NUMBERS
from model_server import OVERFLOW, Failure, ModelServer, Say, call, script, turn_of

from taskmill.environments.desks import Clock, SandboxDesk, git_folder
from taskmill.environments.git import apply_patch
from taskmill.environments.trees import File, edited
from taskmill.rollouts.agent import Agent, Brief
from taskmill.rollouts.client import Client, Patience
from taskmill.rollouts.conversation import Conversation
from taskmill.rollouts.episodes import Episode
from taskmill.rollouts.labels import label_actions
from taskmill.rollouts.one_reply import code_in, whole_solution
from taskmill.rollouts.spending import Purse
from taskmill.rollouts.tool_calls import written_call
from taskmill.rollouts.tools import Rules
from taskmill.warehouse.records import Checkpoint, Effort

FIX = {"path": NUMBERS, "old": "result -= item", "new": "result += item"}
FINISH = call("finish", message="Done.")


def shell(command):
    return call("shell", command=command)


@pytest.fixture(scope="module")
def start(bench):
    broken = bench.tree[NUMBERS].data.replace(b"result += item", b"result -= item")
    return {**edited(bench.tree, {NUMBERS: broken}), "dos.txt": File(b"one\r\ntwo\r\n")}


@pytest.fixture
def work(bench, start, bwrap):
    git = git_folder(bench, start)

    def run(*replies, answer=None, turns=20, tokens=1000, submission="patch", **rules):
        episode, clock = Episode(), Clock(threading.Semaphore())
        with ModelServer(answer or script(*replies, FINISH)) as server:
            checkpoint = Checkpoint(checkpoint="c", endpoint=server.url, model="m")
            client = Client(checkpoint, Patience(0, 0, 30), Purse(None))
            conversation = Conversation(Effort("low", turns, tokens, 100), episode)
            with client, SandboxDesk(bench, start, git, clock) as desk:
                brief = Brief("Mend total.", submission, bench.test_line())
                Agent(conversation, desk, brief, replace(Rules(60, 2000), **rules)).work(client)
        run.requests = server.requests
        return episode

    return run


def seen(episode):
    return [action.observation for action in episode.actions]


def test_a_misused_tool_explains_itself_and_the_episode_goes_on(work):
    misuses = {
        "Unknown tool": call("reed", path=NUMBERS),
        "not a JSON object": Say(calls=(("read", '{"path": '),)),
        "needs `path`": call("read"),
        "whole number": call("read", path=NUMBERS, start="top"),
        "No such file": call("read", path="absent.py"),
        "occurs 0 times": call("edit", path=NUMBERS, old="absent", new=""),
        "Give more of the text": call("edit", path=NUMBERS, old="return", new=""),
        "not valid text": shell("echo \0"),
        "Read-only": call("edit", path="/usr/note", new="x"),
    }
    episode = work(*misuses.values())
    said = zip(misuses, seen(episode), strict=False)
    assert [(wanted, text) for wanted, text in said if wanted not in text] == []
    assert (episode.stop_reason, episode.patch, episode.turns) == ("finished", b"", 10)


def test_the_patch_holds_every_change_however_it_was_made_and_no_litter(work, start, bench):
    episode = work(
        call("edit", path="dos.txt", old="one\ntwo", new="uno\ndos"),
        shell("git switch -qc work && git rm -q src/tally/stock.py && git commit -qam 'Tidy up'"),
        shell(f"echo new > 'a b.txt'; chmod +x 'a b.txt'; {bench.test_line()}"),
    )
    wanted = {**start, "dos.txt": File(b"uno\r\ndos\r\n"), "a b.txt": File(b"new\n", "executable")}
    del wanted["src/tally/stock.py"]
    assert apply_patch(start, episode.patch) == wanted
    assert [action.changed for action in episode.actions] == [
        ("dos.txt",),
        ("src/tally/stock.py",),
        ("a b.txt",),
        (),
    ]
    assert (episode.branch, episode.commits) == ("work", ("Tidy up",))
    assert episode.tree_status == '?? "a b.txt"\n'


def test_neither_times_nor_bytecode_nor_history_show_where_the_fault_is(work, start):
    episode = work(
        shell("find . -type f -not -path './.git/*' -printf '%T@ %P\\n' | sort -s -k1,1n"),
        shell("find . -name '*.pyc'; git log --all --oneline | wc -l"),
    )
    order = [line.split(" ", 1)[1] for line in seen(episode)[0].splitlines()[:-1]]
    times = dict(line.split(" ", 1)[::-1] for line in seen(episode)[0].splitlines()[:-1])
    assert set(start) <= set(order)
    assert [times[path] for path in sorted(start)] == sorted(times[path] for path in start)
    assert seen(episode)[1] == "1\n[Exit status 0.]"


def test_a_command_that_hangs_or_floods_is_cut_and_the_desk_lasts(work):
    episode = work(
        shell("echo kept > note; echo before; sleep 600"),
        shell("seq 100000"),
        shell("cat; cat note; exit 3"),
        command_seconds=2,
    )
    hung, flood, after, _ = seen(episode)
    assert hung.startswith("before\n[Stopped, because")
    assert (len(flood) < 2100, flood[:4], flood.splitlines()[-2]) == (True, "1\n2\n", "100000")
    assert after == "kept\n[Exit status 3.]"


def test_an_agent_that_ruins_its_repository_still_submits_its_files(work, start, bench):
    episode = work(call("edit", **FIX), shell("rm -rf .git"))
    assert apply_patch(start, episode.patch)[NUMBERS] == bench.tree[NUMBERS]
    # Not unknown, or a rule about commits would give no reward where it should give 0.
    assert (episode.commits, episode.branch, episode.error) == ((), "", None)


@pytest.mark.parametrize(
    "command",
    [
        "touch git~1",
        "mkdir .GIT; touch .GIT/a",
        "ln -s a .gitmodules",
        "d=$(printf %0202d 0); for n in {1..20}; do mkdir $d; cd $d; done; touch ${d:0:28}",
    ],
)
def test_a_file_that_git_cannot_hold_is_the_agents_failure_and_no_error(work, command):
    assert work(shell(command)).ruling[0] == "fail"


def test_a_file_may_become_a_folder(work, start):
    episode = work(shell("rm dos.txt; mkdir dos.txt; echo a > dos.txt/a"))
    assert apply_patch(start, episode.patch)["dos.txt/a"] == File(b"a\n")


def test_a_file_that_is_put_back_as_it_was_has_not_changed(work):
    episode = work(call("edit", **FIX), shell("git stash; git stash pop; touch dos.txt"))
    assert [action.changed for action in episode.actions] == [(NUMBERS,), (), ()]


def test_a_call_that_the_server_cannot_parse_is_the_models_turn(work):
    unparsed = {"error": {"code": "tool_use_failed", "failed_generation": "insufficient funds"}}
    episode = work(Failure(400, unparsed), Failure(500, "Failed to parse tool call arguments"))
    assert (episode.turns, episode.output_tokens, episode.stop_reason) == (3, None, "finished")
    assert "could not parse" in seen(episode)[0]


@pytest.mark.parametrize(
    "reply",
    [
        Say("Answer: 3", (("finish", {"message": "See above."}),)),
        '<tool name="finish">Answer: 3</tool>',
        "I ran\n```bash\nls\n```\nAnswer: 3",
    ],
)
def test_an_answer_is_taken_wherever_the_last_reply_has_it(work, reply):
    assert work(reply, submission="answer").final_message.endswith("Answer: 3")


def test_a_server_without_tools_is_driven_by_text(work, start, bench):
    edit = "".join(f"<{name}>{text}</{name}>" for name, text in FIX.items())
    replies = script(
        "I should look first.",
        "Now:\n```bash\ngrep -c item src/tally/numbers.py\n```",
        f'<think><tool name="finish"></tool></think><tool name="edit">{edit}</tool>',
        '<tool_call>{"name": "finish", "arguments": {"message": "Mended."}}</tool_call>',
    )
    refusal = Failure(400, '"auto" tool choice requires --enable-auto-tool-choice to be set')
    episode = work(answer=lambda request: refusal if "tools" in request else replies(request))
    assert [action.kind for action in episode.actions] == ["message", "shell", "edit", "finish"]
    assert apply_patch(start, episode.patch)[NUMBERS] == bench.tree[NUMBERS]
    assert '<tool name="search">' in episode.messages[0]["content"]
    assert {message["role"] for message in episode.messages} == {"system", "user", "assistant"}


def test_native_calls_are_answered_by_id_and_a_plain_reply_then_ends_the_episode(work):
    both = Say("Both.", (("read", {"path": "src"}), ("search", {"pattern": "-="})), thinking="Hm.")
    episode = work(both, "Run\n```bash\nrm -r src\n```\nto start again.")
    asked, *answers = work.requests[1]["messages"][2:]
    assert [a["tool_call_id"] for a in answers] == [c["id"] for c in asked["tool_calls"]]
    assert asked["reasoning"] == "Hm."
    assert seen(episode)[0] == "tally/\n" and "result -= item" in seen(episode)[1]
    assert (episode.patch, episode.stop_reason, episode.turns) == (b"", "finished", 2)


def test_a_call_that_was_cut_off_is_not_run(work):
    cut = replace(call("edit", path=NUMBERS, new="def half"), finish_reason="length")
    episode = work(cut)
    assert (episode.patch, "cut off" in seen(episode)[0]) == (b"", True)


@pytest.mark.parametrize(
    ("reason", "budget"),
    [("turn_budget", {"turns": 2}), ("token_budget", {"tokens": 8}), ("context", {})],
)
def test_a_spent_budget_or_context_truncates_and_keeps_the_work(work, reason, budget):
    replies = script(call("edit", **FIX), call("read", path="."), OVERFLOW["llama.cpp"])
    episode = work(answer=replies, **budget)
    assert (episode.stop_reason, episode.truncated, episode.error) == (reason, True, None)
    assert b"+        result += item" in episode.patch
    limits = [request["max_tokens"] for request in work.requests if turn_of(request) < 2]
    assert limits == ([8, 3] if "tokens" in budget else [100, 100])


def test_only_allowed_programs_are_started(work):
    episode = work(shell("ls src | wc -l"), shell("ls; touch a"), allowed_commands=("ls", "wc"))
    assert seen(episode)[0].startswith("1\n") and "touch" in seen(episode)[1]
    assert episode.patch == b""
    labels = [found.label for found in label_actions(episode.actions, ())]
    assert labels == ["explore", "plan", "final_message"]


def test_a_patch_over_the_limit_can_be_mended_and_otherwise_fails(work):
    large = shell("seq 500 > numbers")
    mended = work(large, FINISH, shell("rm numbers"), max_patch_bytes=900)
    assert "the limit is 900" in seen(mended)[1]
    assert (mended.ruling, mended.stop_reason) == (None, "finished")
    assert work(large, max_patch_bytes=900, turns=3).ruling[0] == "fail"


def test_written_edits_keep_their_indentation_and_markup():
    text = (
        '<tool name="edit"><path> a </path><old>\n  x < 1\n</old><new>\n  <b>y</b>\n</new></tool>'
    )
    assert written_call(text).arguments == {"path": "a", "old": "  x < 1\n", "new": "  <b>y</b>\n"}


def test_a_written_edit_with_an_open_tag_is_not_taken_for_a_whole_file():
    assert (
        written_call('<tool name="edit"><path>a</path><old>x<new>y</new></tool>').arguments is None
    )


PROMPT = 'import math\n\n\ndef root(n):\n    """The square root."""\n'
WHOLE = "def root(n):\n    return math.sqrt(n)\n"


@pytest.mark.parametrize(
    "reply",
    [
        WHOLE,
        f"```solution.py\n{WHOLE}```",
        f"Like so: ```python\n{WHOLE}```",
        f"```python\n{WHOLE.strip()}```\nThat is all.",
        f"~~~python\n{WHOLE}~~~",
        f'"""\nRoots\n~~~~~\n"""\n{WHOLE}',
        f"Here:\n```python\n{WHOLE}```\nUse it so:\n```python\nroot(-1)\n```",
        f"<think>```python\ndef root(n): 0\n```</think>```\n{WHOLE}```",
        f"```py\ndef root(n):\n    return n\n```\nNo, rather:\n```py\n{WHOLE}",
        "1. Write\n   ```python\n   def root(n):\n       return math.sqrt(n)\n   ```",
        "```python\n    return math.sqrt(n)\n```",
        "```python\ndef _half(n):\n    return n**0.5\n```\n```python\nroot = _half\n```",
        f"```python\n{WHOLE}```".replace("\n", "\r\n"),
    ],
)
def test_the_solution_is_found_in_a_reply(reply):
    start, names = {"solution.py": File(PROMPT.encode())}, {}
    exec(whole_solution(start, code_in(reply, "root"), "root"), names)
    assert names["root"](9) == 3


@pytest.mark.parametrize(
    "unit", ["~", "`", "\n", "<a>", "<tool_call>", '<tool name="a">', "```sh\n"]
)
def test_a_reply_that_repeats_itself_is_read_in_one_pass(unit):
    """With a pattern that backtracks, these would take hours."""
    flood = unit * 200_000
    assert written_call(flood) is None
    assert written_call(f'<tool name="read"><path>a</path>{flood}</tool>').name == "read"
    assert code_in(f"```python\ndef f(): pass\n```\n{flood}", "f") == "def f(): pass\n"
