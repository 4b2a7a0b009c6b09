"""Patches as git and diff really write them, and those that cannot be applied exactly."""

import subprocess

import pytest

from taskmill.environments import git
from taskmill.environments.git import apply_patch, make_patch, write_repository
from taskmill.environments.patches import PatchError, prepare
from taskmill.environments.trees import File, links_leaving, read_tree, write_tree

TREE = {
    "lf.py": File(b"1\n2\n3\n4\n5\n6\n7\n8\n"),
    "crlf.py": File(b"1\r\n2\r\n"),
    "open.py": File(b"1\n2"),
    "é ü.py": File(b"1\n"),
    "logo.png": File(b"\0old"),
}
EDITS = {
    "CRLF": "sed -i s/2/X/ crlf.py",
    "no final newline": "sed -i s/2/X/ open.py",
    "a final newline added": "echo >> open.py",
    "a rename with an edit": "mkdir d; mv lf.py d/new.py; echo 9 >> d/new.py",
    "a mode": "chmod +x lf.py",
    "a name that is not ASCII": "echo 2 >> 'é ü.py'; echo > 新.py",
    "an empty file": "touch __init__.py",
    "lines like headers": "printf '++ /x\\n-- /y\\nBinary files a and b differ\\n' >> lf.py",
    "a line in the middle": "sed -i '3a X' lf.py",
}


def worked_on(folder, command, *options):
    write_repository(TREE, folder)
    subprocess.run(f"{command}; git add -A", shell=True, cwd=folder, check=True)
    patch = subprocess.check_output(["git", "diff", "--cached", "-M", *options], cwd=folder)
    return patch, {p: f for p, f in read_tree(folder).items() if not p.startswith(".git/")}


@pytest.mark.parametrize("options", [(), ("-U0",)])
@pytest.mark.parametrize("name", EDITS)
def test_a_patch_gives_the_very_tree_that_it_was_made_from(name, options, tmp_path):
    patch, after = worked_on(tmp_path, EDITS[name], *options)
    for saved in (patch, b"\n" + patch, patch[:-1], patch + b"\n\n"):
        assert apply_patch(TREE, saved) == after


def test_a_binary_file_without_its_contents_is_left_out_and_the_rest_applies(tmp_path):
    command = "printf '\\0' | tee cöre logo.png; echo 9 >> lf.py"
    patch, after = worked_on(tmp_path / "plain", command)
    assert prepare(patch).left_out == ("cöre", "logo.png")
    assert apply_patch(TREE, patch) == {**TREE, "lf.py": after["lf.py"]}
    assert apply_patch(TREE, worked_on(tmp_path / "whole", command, "--binary")[0]) == after
    assert apply_patch(TREE, worked_on(tmp_path / "alone", "printf '\\0' > core")[0]) == TREE


def test_the_output_of_diff_and_of_format_patch_applies(tmp_path):
    after = {**TREE, "lf.py": File(b"1\n2\n")}
    write_tree(TREE, tmp_path / "a")
    write_tree({**after, "logo.png": File(b"\0new")}, tmp_path / "b")
    patch = subprocess.run(["diff", "-ru", "a", "b"], cwd=tmp_path, capture_output=True).stdout
    assert apply_patch(TREE, patch) == after
    hunk = worked_on(tmp_path / "git", "sed -i 3,8d lf.py")[0]
    assert apply_patch(TREE, b"Subject: Trim\n\n- a list\n---\n" + hunk + b"-- \n2.39\n") == after


def new_file(path, mode=100644, text="x"):
    header = f"diff --git a/{path} b/{path}\nnew file mode {mode}\n--- /dev/null\n+++ b/{path}\n"
    return f"{header}@@ -0,0 +1 @@\n+{text}\n\\ No newline at end of file\n".encode()


@pytest.mark.parametrize(
    "patch, cause",
    [
        (b"Here is my fix.\n", "it holds no unified diff"),
        (new_file("../outside"), "the path ../outside leaves the tree"),
        (b"--- /dev/null\n+++ /tmp/x\n@@ -0,0 +1 @@\n+x\n", "the path /tmp/x leaves the tree"),
        (new_file("link", 120000, "/etc"), "the link link leaves the tree"),
        (new_file("d/up", 120000, "..") + new_file("d/out", 120000, "up/.."), "link d/out leaves"),
        (new_file("d/" * 100 + "f"), "is too long"),
        (b"--- a/open.py\n+++ b/open.py\n@@ -1 +1 @@\n-1\n+X\n+Y\n", "more lines than its header"),
        (
            b"--- a/crlf.py\n+++ b/crlf.py\n@@ -1,2 +1,2 @@\n 1\n-2\n+X\n",
            "line 1 of crlf.py does not match",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause(patch, cause):
    with pytest.raises(PatchError, match=cause):
        apply_patch(TREE, patch)


def test_links_in_a_circle_lead_nowhere():
    assert links_leaving({"a": File(b"b", "link"), "b": File(b"a", "link")}) == set()


def test_a_small_patch_cannot_ask_for_a_huge_file():
    patch = make_patch({}, {"big": File(b"\0")}).replace(b"literal 1\n", b"literal 70000000\n")
    with pytest.raises(PatchError, match="adds more than 64 MB"):
        apply_patch(TREE, patch)


def test_copies_count_towards_what_a_patch_adds(monkeypatch):
    monkeypatch.setattr(git, "MAX_PATCH_BYTES", 20)
    copy = "diff --git a/lf.py b/{0}\ncopy from lf.py\ncopy to {0}\n".format
    assert apply_patch(TREE, copy("a").encode())["a"] == TREE["lf.py"]
    with pytest.raises(PatchError, match="adds more than 20 bytes"):
        apply_patch(TREE, (copy("a") + copy("b")).encode())


def test_a_patch_of_too_many_lines_or_files_is_refused():
    with pytest.raises(PatchError, match="more than 5,000,000 lines"):
        apply_patch(TREE, b"\n" * 5_000_001)
    with pytest.raises(PatchError, match="more than 20,000 files"):
        apply_patch(TREE, b"".join(map(new_file, range(20_002))))


def test_a_patch_that_would_keep_git_busy_for_hours_is_refused(monkeypatch):
    monkeypatch.setattr(git, "MAX_PATCH_SECONDS", 1)
    hunk = b"@@ -2,3 +2,3 @@\n y\n-y\n+z\n y\n"
    tree = {"a": File(b"x\n" * 500_000 + b"y\n" * 90_000)}
    with pytest.raises(PatchError, match="more than 1 seconds"):
        apply_patch(tree, b"--- a/a\n+++ b/a\n" + hunk * 30_000)
