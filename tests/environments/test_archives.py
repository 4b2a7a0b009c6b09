"""Sources and archives that are too large to hold, or that would write outside their folder."""

import gzip
import io
import os
import subprocess
import tarfile
import zipfile

import pytest

from taskmill.environments import tree_limits
from taskmill.environments.archives import read_tar
from taskmill.environments.installers import BuildError
from taskmill.environments.repositories import Repository
from taskmill.environments.sources import fetch_source, parse_source
from taskmill.environments.tree_limits import BadTree
from taskmill.environments.trees import File
from taskmill.warehouse.limits import GB, MB


def member(name, data=b"", **fields):
    info = tarfile.TarInfo(name)
    for key, value in {"size": len(data), **fields}.items():
        setattr(info, key, value)
    return info.tobuf() + data + bytes(-len(data) % 512)


def link(name, target, kind=tarfile.SYMTYPE):
    return member(name, type=kind, linkname=target)


def tar(*members):
    return b"".join(members) + bytes(1024)


def zipped(name, method=zipfile.ZIP_DEFLATED, claimed=None):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as archive:
        archive.writestr(name, bytes(MB))
        archive.getinfo(name).file_size = claimed or MB
    return packed.getvalue()


def fetched(cache, data):
    (folder := cache / "downloads/lib-1").mkdir(parents=True)
    is_zip = data.startswith(b"PK")
    path = folder / ("lib-1.zip" if is_zip else "lib-1.tar.gz")
    path.write_bytes(data if is_zip else gzip.compress(data, 1))
    return fetch_source(parse_source("pypi:lib==1"), cache)[0]


SPARSE = {"GNU.sparse.map": "0,0", "GNU.sparse.size": str(3 * GB)}
REFUSED = {
    "up": (tar(member("top/../../x")), "path that leaves it"),
    "absolute": (tar(member("/x")), "path that leaves it"),
    "through a link": (tar(link("top/a", "b"), member("top/a/x")), "inside a link"),
    "hard link out": (tar(link("top/a", "/etc/hostname", tarfile.LNKTYPE)), "cannot be unpacked"),
    "huge": (member("top/a", size=3 * GB), "more than 2 GB"),
    "sparse": (tar(member("top/a", pax_headers=SPARSE)), "more than 2 GB"),
    "huge header": (member("a", size=GB, type=tarfile.XHDTYPE), "header of 1,073,741,824 bytes"),
    "deep": (tar(member("d/" * 201 + "f")), "200 folders deep"),
    "long name": (tar(member("x" * 256)), "no file can be called"),
    "cut between files": (member("top/a"), "cut short"),
    "zip up": (zipped("../x"), "path that leaves it"),
    "zip absolute": (zipped("/x"), "path that leaves it"),
    "zip huge": (zipped("x", claimed=3 * GB), "more than 2 GB"),
    "zip understated": (zipped("x", claimed=10), "Bad CRC"),
    "zip unbounded": (zipped("x", zipfile.ZIP_BZIP2), "not compressed by deflate"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_source_archive_is_refused_with_its_name_and_the_cause(tmp_path, name):
    with pytest.raises(BuildError, match=rf"lib-1\..*{REFUSED[name][1]}"):
        fetched(tmp_path, REFUSED[name][0])


def test_devices_and_links_that_leave_are_left_out_and_the_rest_is_read(tmp_path):
    data = tar(
        member("top/a", b"x", mode=0o755),
        member("top/device", type=tarfile.CHRTYPE),
        member("top/pipe", type=tarfile.FIFOTYPE),
        link("top/out", "../.."),
        link("top/in", "a"),
        link("top/copy", "top/a", tarfile.LNKTYPE),
    )
    script = File(b"x", "executable")
    assert fetched(tmp_path, data) == {"a": script, "copy": script, "in": File(b"a", "link")}


def test_an_archive_of_one_file_keeps_its_name(tmp_path):
    assert fetched(tmp_path, tar(member("lib.py", b"x"))) == {"lib.py": File(b"x")}


def test_hard_links_count_as_the_files_that_they_would_become():
    data = tar(member("a", bytes(1000)), link("b", "a", tarfile.LNKTYPE))
    assert len(read_tar(io.BytesIO(data), 2000)) == 2
    with pytest.raises(BadTree, match="more than 1,999 bytes"):
        read_tar(io.BytesIO(data), 1999)


def test_a_folder_is_measured_without_what_is_left_out(tmp_path):
    (tmp_path / "build").mkdir()
    for name in ("build/huge", "huge.pyc", "data.bin"):
        (tmp_path / name).touch()
        os.truncate(tmp_path / name, 3 * GB)
    with pytest.raises(BuildError, match="more than 2 GB"):
        fetch_source(parse_source(str(tmp_path)), tmp_path)
    os.truncate(tmp_path / "data.bin", 1)
    assert fetch_source(parse_source(str(tmp_path)), tmp_path)[0] == {"data.bin": File(b"\0")}


def test_a_commit_whose_few_objects_list_a_billion_files_is_refused(tmp_path, monkeypatch):
    def git(*words, stdin=""):
        return subprocess.check_output(
            ["git", *words], cwd=tmp_path, input=stdin, text=True
        ).strip()

    monkeypatch.setattr(tree_limits, "MAX_TREE_FILES", 1000)
    git("init", "--quiet")
    entry = "100644 blob " + git("hash-object", "-w", "--stdin")
    for _ in range(3):
        top = git("mktree", stdin="".join(f"{entry}\t{n}\n" for n in range(1000)))
        entry = f"040000 tree {top}"
    with pytest.raises(BuildError, match="more than 1,000 files"):
        Repository(tmp_path).tree(top)
