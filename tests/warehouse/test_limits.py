"""The page of limits, and the files that are read whole."""

import gzip
import re

import pytest
from helpers import CHECKOUT

from taskmill.api import BadInput
from taskmill.api.manifests import read_manifest
from taskmill.api.settings_file import read_settings
from taskmill.datasets.log_tables import read_rows
from taskmill.warehouse import limits
from taskmill.warehouse.limits import GB, MB, in_units
from taskmill.warehouse.nesting import TooDeep, parse_json, parse_toml
from taskmill.warehouse.text_files import read_text

STATED = {
    "A file of tasks": ["MAX_ROWS_FILE_BYTES"],
    "Bad rows": ["MAX_BAD_ROWS"],
    "A row": ["MAX_ROW_BYTES"],
    "Nesting": ["MAX_NESTING"],
    "What gzip": ["MAX_GZIP_RATIO", "GZIP_GRACE_BYTES"],
    "Settings": ["MAX_TEXT_BYTES"],
    "A loss log": ["MAX_LOG_BYTES"],
    "A manifest": ["MAX_MANIFEST_BYTES"],
    "A request": ["MAX_REQUEST_BYTES"],
    "A patch": ["MAX_PATCH_BYTES", "MAX_PATCH_LINES", "MAX_PATCH_FILES"],
    "A path": ["MAX_PATCH_PATH_BYTES", "MAX_PATCH_DEPTH"],
    "Applying": ["MAX_PATCH_SECONDS"],
    "A tree": ["MAX_TREE_BYTES", "MAX_TREE_FILES", "MAX_TREE_DEPTH"],
    "A Harbor task": ["MAX_TASK_FILES_BYTES"],
}


def test_the_page_states_every_limit_with_the_codes_number():
    table = re.findall(
        r"(?m)^\| (.+) \| (\d.*) \| .+ \|$", (CHECKOUT / "docs/limits.md").read_text()
    )
    for (what, said), (start, names) in zip(table, STATED.items(), strict=True):
        shown = [
            in_units(getattr(limits, name)) if "BYTES" in name else f"{getattr(limits, name):,}"
            for name in names
        ]
        assert what.startswith(start)
        assert re.findall(r"\d+(?:,\d+)*(?: [MG]B| bytes)?", said) == shown
    in_code = {name for name in vars(limits) if name.isupper()} - {"MB", "GB"}
    assert in_code == {name for names in STATED.values() for name in names}


@pytest.mark.parametrize(("read", "limit"), [(read_settings, "16 MB"), (read_manifest, "2 GB")])
def test_a_huge_file_is_refused_by_its_name_and_the_limit(tmp_path, read, limit):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(100 * GB)
    with pytest.raises(BadInput, match=f"huge holds over {limit}"):
        read(tmp_path / "huge")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_may_be_as_large_as_the_limit_and_no_larger(tmp_path, pack):
    (path := tmp_path / "a.sql").write_bytes(pack(b"x" * MB))
    assert len(read_text(path, most=MB)) == MB
    with pytest.raises(BadInput, match="holds over"):
        read_text(path, most=MB - 1)


@pytest.mark.parametrize(
    ("parse", "nested"),
    [
        (parse_json, lambda n: "[" * n + "]" * n),
        (parse_json, lambda n: '{"a":' * n + "1" + "}" * n),
        (parse_toml, lambda n: "a = " + "[" * (n - 1) + "]" * (n - 1)),
        (parse_toml, lambda n: "a." * (n - 1) + "a = 1"),
    ],
)
def test_nesting_may_be_as_deep_as_the_limit_and_no_deeper(parse, nested):
    assert parse(nested(100))
    for depth in (101, 200_000):
        with pytest.raises(TooDeep):
            parse(nested(depth))


def test_deep_settings_and_logs_are_bad_input(tmp_path):
    deep = "[" * 150 + "]" * 150
    (tmp_path / "a.toml").write_text(f"sources = {deep}")
    with pytest.raises(BadInput, match=r"a\.toml: it is nested more than 100 levels"):
        read_settings(tmp_path / "a.toml")
    for log in (deep, f'{{"step": 1}}\n{{"loss": {deep}}}', f"Training\n{{'loss': {deep}}}"):
        with pytest.raises(BadInput, match="nested more than 100 levels"):
            read_rows(log, lambda name: name == "step")
