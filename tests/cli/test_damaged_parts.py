import json
import random

import pyarrow.parquet as pq
import pytest
from helpers import copy_of, parts, rows, taskmill

from taskmill.api import Fault

HARMS = {
    "truncated": lambda data: data[: len(data) // 2],
    "empty": lambda data: b"",
    "garbage": lambda data: random.Random(0).randbytes(len(data)),
    "garbled inside": lambda data: data[:4] + b"\xff" * 40 + data[44:],
}


@pytest.fixture
def workspace(grown, tmp_path):
    return copy_of(grown, tmp_path / "workspace")


def last_part(workspace, table):
    return max(workspace.root.glob(f"generations/*/tables/{table}/*.parquet"))


@pytest.mark.parametrize("harm", HARMS)
def test_readers_and_writers_name_the_part_and_its_backup_mends_it(workspace, harm):
    part, tasks, before = last_part(workspace, "tasks"), rows(workspace, "tasks"), parts(workspace)
    part.write_bytes(damaged := HARMS[harm](whole := part.read_bytes()))
    for command in ("sql tasks", "grow --to 21", "compact"):
        done = taskmill(*command.split(), "-w", workspace.root)
        assert (done.returncode, done.stdout) == (3, ""), done
        assert f"{part} cannot be read" in done.stderr and "from a backup" in done.stderr
    assert part.read_bytes() == damaged and set(parts(workspace)) >= set(before)
    part.write_bytes(whole)
    assert sorted(rows(workspace, "tasks")) == sorted(tasks)


def test_compaction_does_not_pass_over_one_that_needs_no_merging(workspace):
    (part,) = workspace.root.glob("generations/*/tables/judgements/*.parquet")
    part.write_bytes(b"")
    with pytest.raises(Fault, match=f"{part} cannot be read"):
        workspace.compact()


def test_the_doctor_finds_one_changed_bit_and_every_other_damaged_part(workspace):
    flipped, cut = last_part(workspace, "tasks"), last_part(workspace, "verifiers")
    column, data = pq.read_metadata(flipped).row_group(0).column(0), bytearray(flipped.read_bytes())
    data[column.data_page_offset - 5] ^= 1  # in its dictionary
    flipped.write_bytes(data)
    cut.write_bytes(cut.read_bytes()[:-1])
    done = taskmill("doctor", "--json", "-w", workspace.root)
    (found,) = (check for check in json.loads(done.stdout)["checks"] if check["subject"] == "parts")
    assert (done.returncode, found["state"]) == (1, "broken")
    assert all(words in found["detail"] for words in (str(flipped), "CRC", str(cut)))
