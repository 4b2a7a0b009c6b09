"""Rows of SWE-bench, SWE-Gym, SWE-rebench and SWE-smith."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ...warehouse.ids import digest
from ..patches import PatchError, reversed_patch, without_added_crs
from ..recipes import RowScript
from ..sources import repository_name
from .fields import Unreadable, text, texts, unix

# SWE-smith names its mirrors and instances OWNER__NAME.COMMIT.
_SMITH = re.compile(r"([\w.-]+?)__([\w.-]+?)\.([0-9a-f]{8})(\.|$)")


_MARKS = (": '>>>>> Start Test Output'", ": '>>>>> End Test Output'")


@dataclass(frozen=True)
class CommitRow:
    external_id: str
    repository: str  # owner/name
    commit: str
    images: tuple[str, ...]  # what its image may be called
    statement: str
    reference_patch: bytes
    bug_patch: bytes  # for SWE-smith: turns the commit into the start
    test_patch: bytes
    fail_to_pass: tuple[str, ...]
    pass_to_pass: tuple[str, ...]
    original: str
    names_image: bool = False  # or else `images` are the usual names
    script: RowScript | None = None

    def image_to_pull(self, namespace: str | None) -> str | None:
        """A name that is only a guess is asked of no registry, unless the user says which."""
        if self.names_image:
            return self.images[0]
        usual = (name for name in self.images if name.startswith(f"{namespace}/"))
        return namespace and next(usual, f"{namespace}/{self.images[0].partition('/')[2]}")

    @property
    def kind(self) -> str:
        return "repair" if self.bug_patch else "history"

    @property
    def repo_id(self) -> str:
        return repository_name(self.repository)

    @property
    def source(self) -> str:
        return f"{self.repository}@{self.commit}"

    @property
    def task_id(self) -> str:
        return digest(self.repo_id, self.kind, self.commit, self.reference_patch, self.test_patch)


def read_commit(row: dict[str, Any]) -> CommitRow:
    name, repository = text(row, "instance_id").strip(), text(row, "repo").strip()
    patch, test_patch = (
        _patch(row, "patch", "model_patch"),
        _patch(row, "test_patch", required=False),
    )
    smith = (
        None if test_patch else _SMITH.match(repository.rpartition("/")[2]) or _SMITH.match(name)
    )
    commit = smith[3] if smith else text(row, "base_commit").strip().lower()
    if not re.fullmatch(r"[0-9a-f]{7,64}", commit):
        raise Unreadable(f"Its `base_commit` is {commit[:60]!r}, and should be a commit's id.")
    if not (failing := texts(row, "FAIL_TO_PASS")):
        raise Unreadable("Its `FAIL_TO_PASS` is missing or empty, so doing nothing would pass.")
    try:
        reference = reversed_patch(patch) if smith else patch
    except PatchError as error:
        raise Unreadable(f"Its `patch` cannot be reversed: {error}.") from None
    statement = unix(text(row, "problem_statement", required=False)).strip()
    if interface := unix(text(row, "interface", required=False)).strip():
        statement += "" if interface.startswith("No new") else f"\n\n## Interface\n\n{interface}"
    named = text(row, "image", "image_name", "docker_image", required=False).strip()
    usual = (
        f"swebench/sweb.eval.x86_64.{name.lower().replace('__', '_1776_')}",
        f"xingyaoww/sweb.eval.x86_64.{name.lower().replace('__', '_s_')}",
        f"sweb.eval.x86_64.{name.lower()}",
    )
    return CommitRow(
        external_id=name,
        repository=f"{smith[1]}/{smith[2]}" if smith else repository,
        commit=commit,
        images=(named,) if named else usual,
        statement=statement,
        reference_patch=reference,
        bug_patch=patch if smith else b"",
        test_patch=test_patch,
        fail_to_pass=failing,
        pass_to_pass=texts(row, "PASS_TO_PASS"),
        original=json.dumps(row, default=str),
        names_image=bool(named),
        script=_script(row, name, repository),
    )


def _script(row: dict[str, Any], name: str, repository: str) -> RowScript | None:
    """swebench's rows have a whole one. SWE-rebench's have the commands to make one of."""
    version = "" if row.get("version") is None else str(row["version"])
    kind = text(row, "eval_type", required=False).strip() or "pass_and_fail"
    if kind not in ("pass_and_fail", "fail_only"):
        raise Unreadable(f"Its `eval_type` is {kind[:40]!r}, not pass_and_fail or fail_only.")
    parser = text(row, "log_parser", required=False).strip()
    if parser and (whole := text(row, "eval_script", required=False)):
        # The patch in it may have CRLF of its own, but its first line would not.
        whole = unix(whole) if whole.partition("\n")[0].endswith("\r") else whole
        return RowScript(whole, parser, kind, True, name, repository, version)
    config = row.get("install_config")
    with suppress(ValueError, RecursionError):
        config = json.loads(config) if isinstance(config, str) else config
    if not isinstance(config, dict) or not config.get("test_cmd"):
        return None
    is_one = isinstance(config["test_cmd"], str)
    commands = [config["test_cmd"]] if is_one else texts(config, "test_cmd")
    if not (parser := parser or text(config, "log_parser", required=False).strip()):
        return None
    whole = "\n".join([_MARKS[0], *commands, _MARKS[1]])
    return RowScript(whole, parser, kind, False, name, repository, version, " && ".join(commands))


def _patch(row: dict[str, Any], *names: str, required: bool = True) -> bytes:
    patch = text(row, *names, required=required)
    if patch and not re.search(r"(?m)^(diff --git |@@ -\d)", patch):
        raise Unreadable(f"Its `{names[0]}` is not a unified diff.")
    data = without_added_crs(patch.encode(errors="replace"))
    return data if data.endswith(b"\n") or not data else data + b"\n"
