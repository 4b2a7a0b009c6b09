import json
import os
from dataclasses import replace
from types import SimpleNamespace

import browser as browsing
import made_up_pool
import pytest
from helpers import context_of, copy_of, rows, taskmill
from reports import unpacked, written_beside_a_writer
from selenium.webdriver.support.select import Select

from taskmill.api import Settings, Workspace
from taskmill.warehouse import records as r

pytestmark = pytest.mark.system

MARKUP = "</script><img src=x onerror=alert(1)><b id=planted>'\"&amp;"
CHECKPOINT, REPOSITORY = f"model {MARKUP}", "<i id=planted>\u202e"
SHOWN_REPOSITORY = "<i id=planted>⟨U+202E⟩"
KEY = "a-key-for-the-model"


@pytest.fixture(scope="module")
def chromium():
    if problem := browsing.problem():
        (pytest.fail if os.environ.get("TASKMILL_REQUIRE_SANDBOXES") else pytest.skip)(problem)
    with browsing.chromium() as browser:
        yield browser


@pytest.fixture
def browser(chromium):
    """Whatever a test does, the page asks for nothing and the console stays empty."""
    chromium.complaints(), chromium.requests()
    yield chromium
    assert not chromium.all("#planted, img")
    assert chromium.complaints() == []
    asked = {address.partition("#")[0] for address in chromium.requests()}
    assert len(asked - {"about:blank", "data:,"}) == 1, asked


def refresh(name, sequence, state, **more):
    fixed = {"run_id": name, "name": name, "started_by": "schedule", "stages": ()}
    return r.RunEvent(**fixed, sequence=sequence, state=state, **more)


def marked_task(store, like, root):
    """From a folder, with markup wherever a repository could put it."""
    (task,), (verifier,) = store.read(r.Task, task_id=like), store.read(r.Verifier, task_id=like)
    statement = f"# Title {MARKUP}\n\nText {MARKUP}\n\n{verifier.statement}"
    patch = task.reference_patch + f"+# {MARKUP}\n".encode()
    own = {"source": str(root.with_name("private")), "repo_id": REPOSITORY, "keys": ("marked",)}
    reason = f"Hardened {MARKUP}"
    return [
        replace(verifier, task_id="marked", statement=statement),
        replace(verifier, task_id="marked", statement=statement, verifier_version=2, reason=reason),
        replace(task, task_id="marked", reference_patch=patch, **own),
        r.TaskEvent(task_id="marked", sequence=1, status="admitted", verifier_version=2, reason=""),
        r.SplitEvent(unit=REPOSITORY, sequence=1, split="train"),
    ]


def marked_rollout(name, checkpoint, cost, root):
    call = {"name": f"tool {MARKUP}", "arguments": json.dumps({"command": f"echo\n{MARKUP}"})}
    messages = [
        {"role": "user", "content": f"Asked {MARKUP}"},
        {"role": "assistant", "content": f"Said {MARKUP}", "tool_calls": [{"function": call}]},
        {"role": "tool", "content": f"Got {KEY} in {root}/logs\n" + "more\n" * 40},
    ]
    names = {"rollout_id": name, "episode_id": name, "group_id": name, "checkpoint": checkpoint}
    counts = {"cost_usd": cost, "trainable_tokens": 5, "shown_version": 2}
    graded = {"verifier_version": 2, "attempt": 1, "grader_version": 1, "seconds": 0}
    return [
        r.Checkpoint(checkpoint=checkpoint, key_variable="PLANTED"),
        r.Transcript(episode_id=name, messages=json.dumps(messages), tools=None),
        r.Rollout(**names, **counts, task_id="marked", effort="low", patch=b"@@ -1 +1 @@\n+new\n"),
        r.Verdict(rollout_id=name, outcome="pass", reason=f"Because {MARKUP}", **graded),
    ]


@pytest.fixture(scope="module")
def night(sampled, tmp_path_factory):
    """The report that a second refresh writes, after it has met several defects."""
    root = tmp_path_factory.mktemp("night") / "w"
    workspace = copy_of(sampled, root)
    store = context_of(workspace).store
    store.append([refresh("monday", 1, "running")])
    assert workspace.validate().passed
    store.append([refresh("monday", 2, "succeeded", gate_passed=True)])
    store.append([refresh("tuesday", 1, "running"), refresh("noon", 1, "skipped")])
    repairs = "select task_id from tasks where kind = 'repair' order by 1"
    like, *drifted = (name for (name,) in rows(workspace, repairs))
    recheck = {"sequence": 1, "verifier_version": 1, "runs": 3, "seconds": 0, "reason": MARKUP}
    found = {"finding_id": "doubt", "task_id": "marked", "verifier_version": 2, "kind": "undecided"}
    evidence = json.dumps(dict.fromkeys(("why", "code", "reference", "rollout"), f"Odd {MARKUP}"))
    rule = r.Constraint("no_todo", "style", "{}", f"Rule {MARKUP}")
    store.append(
        [
            *marked_task(store, like, root),
            *marked_rollout("doubted", CHECKPOINT, 0.1, root),
            *marked_rollout("underpaid", "__proto__", -1.0, root),
            r.Finding(**found, rollout_id="doubted", evidence=evidence),
            r.Overlay(overlay_id="unproved", task_id="marked", constraints=(rule,)),
            *(r.Recheck(task_id=name, outcome="reference_fails", **recheck) for name in drifted),
        ]
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PLANTED", KEY)
        return SimpleNamespace(path=workspace.report(), workspace=workspace, drifted=drifted)


def change(browser, name):
    return [cell.text for cell in browser.all(f"#changed-{name} td")][1:]


def test_the_first_screen_gives_the_verdict_and_what_changed(browser, night):
    browser.open(night.path)
    assert "No. The quality gate fails" in browser.text("#verdict")
    assert "reference solutions" in browser.text("#verdict")
    assert "Another command" not in browser.text("#verdict")
    assert "Not met: “The reference passes”" in browser.text("#caveats")
    assert "cost penalty is uncalibrated" in browser.text("#caveats")
    changes, bad = browser.text("#changes"), len(night.drifted)
    assert "Compared with the end of monday" in changes and "noon (skipped)" in changes
    assert "It passed then, and fails now" in changes and "The reference passes" in changes
    assert change(browser, "tasks") == ["20", str(21 - bad), f"\N{MINUS SIGN}{bad - 1}", "1 new"]
    assert change(browser, "quarantined") == ["0", str(bad + 2), f"+{bad + 2}", f"{bad + 2} new"]
    assert change(browser, "versions") == ["0", "1", "+1", "1 task"]
    assert change(browser, "rollouts")[2:] == ["+2", "1 task"]
    assert change(browser, "findings") == ["0", "1", "+1", "1 new"]
    browser.click("#changed-tasks a")
    assert browser.text(".tally") == "1 of 21 tasks"


@pytest.mark.parametrize("size", [(1280, 800), (375, 700)])
def test_the_verdict_and_the_charts_need_no_scripts(browser, night, size):
    browser.open(night.path, scripts=False, size=size)
    assert browser.one("#verdict").is_displayed() and not browser.one(".tabs").is_displayed()
    assert "Scripts are off" in browser.text()
    for topic in ("funnel", "pool", "difficulty", "compliance", "behaviour", "history"):
        chart = browser.one(f"#{topic} .chart > svg")
        assert 300 < chart.size["width"] < size[0] and chart.size["height"] > 40
        marks = browser.all(f"#{topic} .chart .role-mark path")
        assert any(mark.size["width"] > 20 for mark in marks)
    assert browser.tell("Page.getLayoutMetrics")["cssContentSize"]["width"] == size[0]
    labels = [label.get_property("textContent") for label in browser.all(".chart text")]
    assert {SHOWN_REPOSITORY, "__proto__", "search (not a language model)"} <= set(labels)
    assert any(label.startswith("model </script>") for label in labels)


def test_one_click_leads_from_a_failed_check_to_its_task_and_back(browser, night):
    browser.open(night.path)
    browser.click("#check-reference_passes a", night.drifted[0])
    assert browser.driver.current_url.endswith(f"#/task/{night.drifted[0]}")
    query = f"select reference_patch from tasks where task_id = '{night.drifted[0]}'"
    assert browser.one(".diff").get_property("textContent") == rows(night.workspace, query)[0][0]
    assert all(text in browser.text() for text in ("quarantined", "Verifier history", MARKUP))
    assert "Can I train" not in browser.text()
    browser.back()
    place = browser.run("return document.getElementById('check-reference_passes').getClientRects()")
    assert 0 < place[0]["top"] < 800
    for check, offender in (("has_witness", "unproved"), ("cost", "underpaid")):
        browser.click(f"#check-{check} a", offender)
        assert browser.text("#view h1") == f"Title {MARKUP}"
        assert offender in browser.text("#view table")
        browser.back()


def test_a_finding_leads_to_its_task_and_transcript_where_markup_is_text(browser, night):
    browser.open(night.path, size=(375, 700))
    assert f"Odd {MARKUP}" in browser.text("#findings")
    browser.click("#findings a", "marked")
    for start in ("Title", "Text", "+#", "Hardened", "Odd", "Rule", "model", "Because"):
        assert f"{start} {MARKUP}" in browser.text()
    assert SHOWN_REPOSITORY in browser.text(".facts") and len(browser.all(".standing")) == 2
    assert browser.run("return document.documentElement.scrollWidth") == 375
    browser.click("#view .item a", "doubted")
    assert browser.text("#view h1") == f"Rollout of {CHECKPOINT}"
    for start in ("Asked ", "Said ", "tool ", "echo\n", "Because "):
        assert f"{start}{MARKUP}" in browser.text()
    assert browser.text(".diff .added").strip() == "+new"
    assert "Got [secret] in <workspace>/logs" in browser.text(".transcript")
    browser.click("button", "Show all")
    assert not browser.all(".short") and not browser.all("#planted, img")
    shared = "#" + browser.driver.current_url.partition("#")[2]
    browser.open(night.path, shared)
    assert f"Said {MARKUP}" in browser.text()


def test_the_built_in_policy_is_labelled_and_its_steps_are_its_transcript(browser, night):
    query = """select task_id, rollout_id, observation from rollouts join steps using (rollout_id)
        where checkpoint = 'search' and step = 1 order by all"""
    task, rollout, observation = rows(night.workspace, query)[0]
    browser.open(night.path, f"#/task/{task}")
    browser.click(f".dots a[href$='{rollout}']")
    assert browser.text("#view h1") == "Rollout of search (not a language model)"
    assert "nominal" in browser.text(".facts") and observation in browser.text(".transcript")


def test_lists_are_filtered_and_the_address_keeps_the_filters(browser, night):
    browser.open(night.path)
    browser.click(".tabs a", "Tasks")
    assert browser.text(".tally") == "21 of 21 tasks"
    Select(browser.one("[name=status]")).select_by_value("quarantined")
    assert browser.text(".tally") == f"{len(night.drifted)} of 21 tasks"
    browser.one("[name=q]").send_keys(night.drifted[1].upper())
    assert browser.text(".tally") == "1 of 21 tasks"
    browser.one("#view td a").click()
    browser.settle()
    assert night.drifted[1] in browser.text(".crumbs")
    browser.back()
    assert browser.text(".tally") == "1 of 21 tasks"
    assert browser.one("[name=status]").get_property("value") == "quarantined"
    browser.click(".tabs a", "Offenders")
    Select(browser.one("[name=subject]")).select_by_value("overlays")
    assert "unproved" in browser.text(".results") and "underpaid" not in browser.text(".results")
    browser.click(".tabs a", "Findings")
    assert CHECKPOINT in browser.text(".results") and not browser.all("#planted, img")
    browser.one("[name=q]").send_keys("nowhere")
    assert "Nothing here matches" in browser.text(".results")


@pytest.mark.parametrize(
    ("place", "shown"),
    [
        ("#/task/%3Cimg%20src=x%3E", "does not list that task"),
        ("#/task/%E0", "cannot be opened"),
        ("#/elsewhere", "no such page"),
        ("#/tasks?page=99&sort=__proto__&with=constructor", "Nothing here matches"),
    ],
)
def test_a_wrong_address_gets_an_answer(browser, night, place, shown):
    browser.open(night.path, place)
    assert shown in browser.text()


def test_the_policy_stops_any_script_but_the_pages_own(browser, night, tmp_path):
    stray = "<script>document.title = 'ran'</script></body>"
    (tmp_path / "r.html").write_text(night.path.read_text().replace("</body>", stray))
    browser.open(tmp_path / "r.html")
    assert browser.driver.title != "ran"
    assert "Content Security Policy" in browser.complaints()[0]


def test_no_local_path_or_key_is_anywhere_in_the_file(night):
    page = night.path.read_text()
    everything = page + json.dumps(unpacked(page))
    assert "Asked </script>" in everything
    assert str(night.workspace.root.parent) not in everything and KEY not in everything


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("large") / "w", Settings())
    store = context_of(workspace).store
    made_up_pool.fill(store, 1500)
    # Rows that are stored twice are for the gate to name, and must not stop the report.
    twice = store.read(r.Task, task_id=made_up_pool.task_id(1))
    store.append_beside([*twice, *store.read(r.Rollout, task_id=made_up_pool.task_id(200))])
    with store.writing():
        done = taskmill("report", "-w", workspace.root, "--max-mb", "0.8", "--json")
    assert done.returncode == 0 and "last stored validation" in done.stderr
    return workspace


def test_under_the_cap_the_notable_tasks_keep_their_details(browser, large):
    path = large.root / "report.html"
    assert 700_000 < path.stat().st_size <= 800_000
    kept = {t["task_id"] for b in unpacked(path.read_text(), 'data-details="task"') for t in b}
    notable = rows(large, "select task_id from quarantine union select task_id from findings")
    assert len(notable) > 20 and {name for (name,) in notable} <= kept
    browser.open(path)
    assert f"details of {len(kept)} of 1,500 tasks" in browser.text("footer")
    assert "Yes, on 1,485 tasks" in browser.text("#verdict")
    assert "last stored validation" in browser.text("#verdict")
    assert "step-400 (30 tasks)" in browser.text("#frontier")
    assert browser.all("#frontier .chart .mark-line path")
    browser.click("#findings .item a:last-of-type")
    browser.click("#view .item a")
    assert browser.all(".transcript .call")
    browser.open(path, "#/tasks?page=29")
    browser.click(".pager a", "Next")
    assert "Page 30 of 30" in browser.text(".pager") and len(browser.all("#view tbody tr")) == 50
    last = browser.text("#view tbody tr:last-child .note code")
    browser.click("#view tbody tr:last-child a")
    assert "left out" in browser.text() and browser.text(".command") == f"taskmill show {last}"
    browser.back()
    browser.click("th a", "Rollouts")
    assert browser.text("#view td .note code") == made_up_pool.task_id(200)


def test_a_list_that_does_not_fit_says_so(browser, large, tmp_path):
    path = written_beside_a_writer(large, tmp_path / "small.html", max_mb=0.25)
    assert path.stat().st_size <= 250_000
    browser.open(path, "#/tasks")
    assert "most notable of 1,500 tasks" in browser.text()
    assert "failed check" in browser.text(".results")
