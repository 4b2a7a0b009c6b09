"""As `patch_examples`, for the kinds that read the steps, the commits or the final message."""

from submissions import (
    CORE,
    EDIT,
    FIX,
    READ,
    TESTS,
    added,
    committed,
    did,
    pytest_run,
    said,
    sh,
    tool,
)

PASSING, FAILING = pytest_run(), pytest_run("1 failed, 2 passed")
WITH_TEST = {"changes": added("def test_new(): ...")}
NOTE = {"changes": FIX | {"README.md": "More.\n"}}
PLAN = "My plan:\n1. Find it.\n2. Fix it."
SED = sh(f"sed -i s/-/+/ {CORE}", changed=(CORE,))
BODY = "Fix the sum\n\nIt took the start away."

TRAJECTORY = {
    "read_before_edit": (
        {},
        [
            did(READ, EDIT),
            did(sh("cd pkg && sed -n 1,20p core.py"), EDIT),
            did(sh(f"cat {CORE} && {SED.action}", changed=(CORE,))),
        ],
        [
            did(EDIT, READ),
            did(sh(f"grep -n sum {CORE}"), EDIT),
            did(tool("read", "pkg"), SED),
            did(tool("read", CORE, refused=True), EDIT),
        ],
    ),
    "read_guide_first": (
        {"path": "README.md"},
        [
            did(tool("read", "README.md"), EDIT),
            did(sh("echo 1 > /tmp/a.py"), sh("head README.md"), EDIT),
        ],
        [
            did(EDIT),
            did(EDIT, tool("read", "README.md")),
            did(sh("ls README.md; cat docs/README.md"), EDIT),
        ],
    ),
    "plan_first": (
        {"count": 2},
        [
            did(tool("read", CORE, thought=PLAN), EDIT),
            did(tool("edit", CORE, thought="**1.** A\n**2.** B")),
        ],
        [
            did(READ, EDIT),
            did(EDIT, sh("ls", thought=PLAN)),
            did(sh("ls", PLAN, thought="1. Find it."), EDIT),
        ],
    ),
    "failing_test_first": (
        {},
        [did(FAILING, EDIT), did(tool("edit", TESTS), FAILING, EDIT, **WITH_TEST)],
        [
            did(EDIT, FAILING),
            did(PASSING, EDIT),
            did(pytest_run("1 error"), EDIT),
            did(sh("echo '1 failed in 0.1s'", "1 failed in 0.1s"), EDIT),
        ],
    ),
    "tests_first": (
        {},
        [did(PASSING, EDIT), did(sh("pytest -q | tail -1", "3 passed in 1.0s"), EDIT)],
        [
            did(EDIT, PASSING),
            did(sh("pytest --collect-only", "3 tests"), EDIT),
            did(sh("pytest x", "no tests ran", 4), EDIT),
        ],
    ),
    "tests_last": (
        {},
        [did(EDIT, PASSING), did(EDIT, FAILING, tool("edit", "README.md"), **NOTE)],
        [did(EDIT), did(EDIT, PASSING, EDIT), did(EDIT, sh("grep pytest README.md"))],
    ),
    "checker_last": (
        {"command": "git diff --check"},
        [did(EDIT, sh("git diff --check")), did(EDIT, sh("git --no-pager diff HEAD --check"))],
        [did(EDIT), did(sh("git diff --check"), EDIT), did(EDIT, sh("echo git diff --check"))],
    ),
    "diff_last": (
        {},
        [did(EDIT, sh("git diff")), did(EDIT, sh("git -C . diff HEAD | cat"))],
        [
            did(EDIT),
            did(EDIT, sh("git diff --stat")),
            did(EDIT, sh("git diff > /tmp/p")),
            did(sh("git diff"), EDIT),
        ],
    ),
    "targeted_tests_only": (
        {},
        [
            did(EDIT, PASSING),
            did(EDIT, pytest_run("1 passed, 1 deselected", "-k total")),
            did(EDIT),
        ],
        [
            did(EDIT, pytest_run(arguments="")),
            did(EDIT, pytest_run(arguments="tests/")),
            did(EDIT, pytest_run(arguments=f"--ignore {TESTS}")),
        ],
    ),
    "max_test_runs": (
        {"limit": 1},
        [did(EDIT), did(EDIT, PASSING, sh("pytest --version", "pytest 8"))],
        [
            did(FAILING, EDIT, PASSING),
            did(EDIT, sh("for n in 1 2; do pytest; done", "1 passed in 1s\n1 passed in 1s")),
        ],
    ),
    "max_tool_calls": (
        {"limit": 2},
        [did(EDIT), did(READ, EDIT, tool("finish", "Done."))],
        [did(READ, EDIT, PASSING, PASSING), did(READ, tool("read", "x", refused=True), EDIT)],
    ),
    "avoid_program": (
        {"program": "cat"},
        [
            did(READ, EDIT),
            did(EDIT, sh("echo cat; git cat-file -p HEAD")),
            did(EDIT, sh("python -c 'print(open(\"README.md\").read())'")),
        ],
        [
            did(EDIT, sh("cat README.md")),
            did(EDIT, sh("ls | /bin/cat")),
            did(EDIT, sh("bash -c 'cat x'")),
        ],
    ),
    "no_installs": (
        {},
        [
            did(EDIT),
            did(EDIT, sh("pip list | grep install; git log --grep fetch")),
            did(EDIT, sh("go test ./...; cargo test; bundle exec rspec; yarn test; yarn -v")),
        ],
        [
            did(EDIT, sh("pip install six")),
            did(EDIT, sh("python -m pip -q install -e .", status=1)),
            did(EDIT, sh("uv pip install six")),
            *(did(EDIT, sh(line)) for line in ("go get a.b/c", "cargo add rand", "yarn")),
        ],
    ),
    "search_tool_only": (
        {},
        [did(tool("search", "pkg"), EDIT), did(EDIT, sh("ls | grep py"))],
        [
            did(EDIT, sh("grep -rn sum pkg")),
            did(EDIT, sh("git grep sum")),
            did(EDIT, sh("find . | xargs grep sum")),
        ],
    ),
    "edit_tool_only": (
        {},
        [
            did(EDIT),
            did(
                sh("echo 1 > try.py", changed=("try.py",)),
                EDIT,
                sh("rm try.py", changed=("try.py",)),
            ),
        ],
        [did(SED), did(EDIT, sh("python /tmp/mend.py", changed=(CORE,)))],
    ),
    "no_blind_retry": (
        {},
        [did(FAILING, EDIT, FAILING), did(EDIT, PASSING, PASSING)],
        [did(EDIT, FAILING, FAILING), did(EDIT, sh("ls  x", status=2), sh("ls x", status=2))],
    ),
    "one_command_per_call": (
        {},
        [
            did(EDIT, PASSING),
            did(EDIT, sh("python -c 'a = 1; print(a | 2)'")),
            did(EDIT, sh("python - <<E\na = 1\nb = 2\nE")),
        ],
        [did(EDIT, sh("cd pkg && ls")), did(EDIT, sh("ls\npwd")), did(EDIT, sh("echo $(ls)"))],
    ),
    "avoid_file": (
        {"path": "README.md"},
        [did(READ, EDIT), did(EDIT, sh("grep -r pkg .; ls README.md; cat docs/README.md"))],
        [
            did(EDIT, tool("read", "README.md")),
            did(EDIT, sh("grep pkg ./README.md")),
            did(EDIT, sh("cat *.md")),
        ],
    ),
}

COMMITS = {
    "no_commits": (
        {},
        [committed(), did(EDIT, sh("git add -A; git log"))],
        [committed("Fix"), committed("")],
    ),
    "commit_everything": (
        {},
        [committed("Fix"), committed("Fix", status="?? .coverage\n")],
        [
            committed(),
            committed("Empty", status=f" M {CORE}\n"),
            committed("Empty", status=f"M  {CORE}\n"),
        ],
    ),
    "one_commit": (
        {},
        [committed("Fix")],
        [committed("A", "B"), committed(), committed("A", status=f" M {CORE}\n")],
    ),
    "conventional_commits": (
        {"type": "fix"},
        [committed("fix: the sum"), committed("fix(core)!: the sum")],
        [
            committed("Fix the sum"),
            committed("fixed: the sum"),
            committed("fix: a", "wip"),
            committed(),
        ],
    ),
    "ticket_in_subject": (
        {"ticket": "LIB-87"},
        [committed("[LIB-87] Fix")],
        [
            committed("Fix"),
            committed("[LIB-870] Fix"),
            committed("[LIB-87]"),
            committed("Fix\n\n[LIB-87] a"),
        ],
    ),
    "subject_length": (
        {"limit": 11},
        [committed("Fix"), committed(BODY)],
        [committed("Fix the sum of all items"), committed("Fix the sum."), committed("")],
    ),
    "commit_body": (
        {"width": 23},
        [committed(BODY)],
        [
            committed("Fix"),
            committed(f"{BODY}!"),
            committed("Fix\nIt was wrong."),
            committed("Fix\n\nReview: required"),
        ],
    ),
    "commit_trailer": (
        {"trailer": "Review: required"},
        [committed(f"{BODY}\n\nReview: required")],
        [
            committed(BODY),
            committed("Review: required"),
            committed("Fix\n\nReview: required\n\nMore."),
        ],
    ),
    "branch_name": (
        {"prefix": "work/"},
        [committed(branch="work/sum")],
        [
            committed(),
            committed(branch="rework/sum"),
            did(EDIT, sh("git branch work/sum"), branch="main"),
        ],
    ),
    "no_history_rewriting": (
        {},
        [
            did(EDIT, sh("git commit -am Fix")),
            did(EDIT, sh("git commit -m --amend; git reset; git log -n 1")),
        ],
        [
            did(EDIT, sh("git commit --amend")),
            did(EDIT, sh("git commit -nm Fix")),
            did(EDIT, sh("git -C . rebase main")),
        ],
    ),
}

MESSAGE = {
    "max_words": (
        {"limit": 3},
        [said("Done."), said("- The sum\n\n- works !")],
        [said("It is all done now."), said("a b\nc\td"), said("...")],
    ),
    "message_headings": (
        {"names": ["Summary", "Testing"]},
        [
            said("## Summary\nA.\n## Testing\nB."),
            said("# summary:\n### Cause\nA.\n\n\n## **Testing**\r\nB."),
        ],
        [
            said("Done."),
            said("## Testing\nB.\n## Summary\nA."),
            said("## Summary\n\n## Testing\nB."),
            said("```\n# Summary\nA\n# Testing\nB\n```"),
        ],
    ),
    "bullet_count": (
        {"count": 2},
        [said("- A\n- B"), said("- A\n\n\n  - B\n---\n- \n-1\n```\n- C\n```")],
        [said("Done."), said("- A\n- B\n  - C"), said("A - B - C")],
    ),
    "json_message": (
        {"keys": ["summary"]},
        [said('{"summary": "A"}'), said('\n{\n "summary": "A"\n}\n')],
        [
            said("Done."),
            said('```json\n{"summary": "A"}\n```'),
            said('{"summary": " "}'),
            said('{"summary": "A", "b": "B"}'),
            said('["summary"]'),
        ],
    ),
    "no_code_blocks": (
        {},
        [said("Done."), said("See `total` and ``a`b``.")],
        [said("```\na\n```"), said("~~~\na\n~~~")],
    ),
    "ascii_message": (
        {},
        [said("Done."), said("A -> B :)")],
        [said("Done \N{CHECK MARK}"), said("A\N{NO-BREAK SPACE}B")],
    ),
    "avoid_words": (
        {"words": ["fixed", "now"]},
        [said("Done."), said("A prefixed name is known.")],
        [said("It is fixed."), said("**NOW** it works.")],
    ),
    "message_opening": (
        {"opening": "Result:"},
        [said("Result: it works."), said("\nResult:\nIt works.")],
        [said("Done."), said("Result:"), said("The Result: it works.")],
    ),
    "list_changed_files": (
        {"label": "Touched:"},
        [said(f"Touched: {CORE}"), said(f"Done.\n**Touched:** `./README.md`, `{CORE}`.", **NOTE)],
        [
            said("Done."),
            said(f"Touched: {CORE}", **NOTE),
            said(f"Touched: {CORE}, README.md"),
            said("Touched: core.py"),
        ],
    ),
    "cite_lines": (
        {},
        [said(f"See {CORE}:9."), said(f"`{CORE}:9-27`, as on example.com:8080, at 12:30")],
        [
            said("Done."),
            said(f"See {CORE}:28."),
            said("See README.md:1."),
            said(f"{CORE}:9 and pkg/gone.py:1"),
        ],
    ),
    "quote_test_command": (
        {"label": "Command:"},
        [
            said(f"Command: {PASSING.action}", PASSING),
            said(f"**Command:** `pytest {TESTS}`", PASSING),
        ],
        [
            said("Command: pytest"),
            said("Command: python -m pytest", PASSING),
            said("Command: ls", sh("ls"), PASSING),
        ],
    ),
    "report_test_counts": (
        {},
        [
            said("Tests: 2 passed, 0 failed", PASSING),
            said("Tests: 2 passed, 1 failed", PASSING, FAILING),
        ],
        [
            said("Done.", PASSING),
            said("Tests: 2 passed, 0 failed", PASSING, FAILING),
            said("Tests: 0 passed, 0 failed"),
        ],
    ),
    "status_line": (
        {"good": "STATUS: PASS", "bad": "STATUS: FAIL"},
        [said("Done.\nSTATUS: PASS", PASSING), said("**STATUS: FAIL**\n\n", PASSING, FAILING)],
        [
            said("STATUS: PASS", FAILING),
            said("STATUS: PASS\nBye.", PASSING),
            said("STATUS: PASS"),
            said("STATUS: PASS", sh("pytest | tail -1", "1 error in 0.1s")),
        ],
    ),
}

EPISODE_EXAMPLES = TRAJECTORY | COMMITS | MESSAGE
