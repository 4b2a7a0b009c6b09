import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from taskmill.environments.git import apply_patch, make_patch, write_repository
from taskmill.environments.patches import PatchError
from taskmill.environments.trees import File, read_tree

NAMES = st.sampled_from(["a.py", "dir/b c.py", "dir/é.txt", 'q"uote', ".gitignore", "x/y/z"])
DATA = st.lists(st.sampled_from([b"a", b"*", b"\n", b"\r\n", b" ", b"\x00", b"\xff"])).map(b"".join)
TREES = st.dictionaries(NAMES, st.builds(File, DATA, st.sampled_from(["file", "executable"])))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(TREES, TREES)
def test_a_patch_between_any_two_trees_gives_the_second(before, after):
    assert apply_patch(before, make_patch(before, after)) == after


def test_a_rename_moves_the_file():
    patch = b"diff --git a/old b/new\nsimilarity index 100%\nrename from old\nrename to new\n"
    assert apply_patch({"old": File(b"x"), "kept": File(b"y")}, patch) == {
        "new": File(b"x"),
        "kept": File(b"y"),
    }


def test_a_patch_is_never_applied_in_reverse_or_with_fuzz():
    before, after = {"f": File(b"1\n2\n3\n")}, {"f": File(b"1\nX\n3\n")}
    for tree in (after, {"f": File(b"0\n2\n3\n")}):
        with pytest.raises(PatchError):
            apply_patch(tree, make_patch(before, after))


def test_a_patch_that_lost_its_last_newline_applies():
    before, after = {"f": File(b"1\n")}, {"f": File(b"2\n")}
    assert apply_patch(before, make_patch(before, after).rstrip(b"\n")) == after


@pytest.mark.parametrize("path", ["../outside", ".git/config", "link/inner", "file/inner"])
def test_a_path_that_is_not_the_trees_to_write_is_refused(path):
    tree = {"link": File(b"elsewhere", "link"), "file": File(b"x")}
    patch = f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n".encode()
    with pytest.raises(PatchError):
        apply_patch(tree, patch)


def test_a_repository_has_one_commit_with_every_byte(tmp_path):
    tree = {
        ".gitattributes": File(b"* text=auto\n"),
        ".gitignore": File(b"*.py\n"),
        "a.py": File(b"x\r\n"),
    }
    write_repository(tree, tmp_path)

    def git(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=tmp_path)

    assert git("rev-list", "--all", "--count") == b"1\n"
    assert git("show", "HEAD:a.py") == b"x\r\n"
    assert git("status", "--short") == b""
    assert read_tree(tmp_path, tree) == tree
