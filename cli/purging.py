"""The `purge` command."""

import shlex
import textwrap
from collections import Counter
from functools import partial
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Annotated

import typer

from .options import DEFAULT, AsJson, Config, Root, finish, open_workspace, workspace_option
from .wording import counts

if TYPE_CHECKING:
    from ..api.purging.operation import Purged
    from ..warehouse.records import Copy, Use

_MOST_LISTED = 20
_REMEDIES = {
    "settings": "take it out of `sources`",
    "your file": "taskmill did not write it, and has not looked inside",
    "shared image": "another repository or image needs it",
    "model server": "it was sent prompts",
    "Prefect server": "it has the logs of refreshes",
    "Ray cluster": "its nodes delete their copies at the next refresh",
    "harbor": "with any images built or pushed from it",
    "swebench": "with any images built or pushed from it",
}
_UNRECORDED = (
    "Checkouts, saved query results, backups, and the caches of pip, uv and Docker's builder are "
    "not recorded. Look for those yourself."
)


def purge(
    repository: Annotated[
        str, typer.Argument(metavar="REPO", help="A repo_id, a source, or owner/name.")
    ],
    yes: Annotated[bool, typer.Option("--yes", help="Do it. It cannot be undone.")] = False,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Remove all of one repository, and refuse it from then on."""
    result = open_workspace(root, config).purge(repository, yes=yes)
    command = f"taskmill purge {shlex.quote(repository)} --yes{workspace_option(root)}"
    command += f" -c {shlex.quote(str(config))}" if config else ""
    finish(result, as_json, partial(_summary, command=command), not (yes and result.problems))


def _summary(result: "Purged", command: str) -> str:
    others = [name for name in result.repo_ids if name != result.repo_id]
    name = result.repo_id + f" (also called {', '.join(others)})" * bool(others)
    lines = [f"Purged {name}. Removed:" if result.done else f"A purge of {name} would remove:"]
    removed = {
        "Rows": counts(result.rows),
        "What shared rows say of it": result.reworded_rows and counts(result.reworded_rows),
        "Rows that interrupted commands left without an owner": (
            result.ownerless_rows and counts(result.ownerless_rows)
        ),
        "Files": ", ".join(_folded(result.files)) or "none",
        "Files with tables that you saved": ", ".join(result.saved_files),
        "Images": ", ".join(result.images) or "none",
    }
    lines += [_wrapped(f"{what}: {found}.") for what, found in removed.items() if found]
    for title, items in (
        ("Exports that used it", [f"{export.kind}: {export.place}" for export in result.exports]),
        ("Checkpoints that used it", list(map(_use, result.checkpoints))),
        ("Copies out of reach", list(map(_copy, result.copies))),
    ):
        more = [f"and {len(items) - _MOST_LISTED} more, in --json"] * (len(items) > _MOST_LISTED)
        lines += ["", f"{title}:" + " none" * (not items)]
        lines += [f"  {item}" for item in (*items[:_MOST_LISTED], *more)]
    lines.append(_wrapped(_UNRECORDED))
    if count := result.unplaced_rollouts:
        lines.append(f"  Imported rollouts that stay, since nothing says whose they are: {count}.")
    lines += ["", *result.problems]
    if not result.done:
        lines.append(f"Nothing was changed. To do it, which cannot be undone: {command}")
    elif result.problems:
        lines.append(f"It is refused from now on. Mend that, and remove the rest with: {command}")
    else:
        lines.append("It is refused from now on. `taskmill report` writes the report without it.")
    return "\n".join(lines)


def _folded(paths: list[str]) -> list[str]:
    """Caches and logs have many files, whose names say nothing."""
    folders = [str(PurePosixPath(path).parent) for path in paths]
    sizes = Counter(name for name in folders if name.startswith(("cache/", "logs", "prefect")))
    named = [path for path, folder in zip(paths, folders, strict=True) if folder not in sizes]
    return named + [f"{size} in {folder}" for folder, size in sizes.items()]


def _use(use: "Use") -> str:
    found = {
        "rollouts": use.rollouts,
        "rewards given to a trainer": use.given_rewards,
        "writings": use.writings,
    }
    run = f" (run {use.run})" if use.run else ""
    return f"{use.checkpoint}{run}: {counts({what: n for what, n in found.items() if n})}"


def _copy(copy: "Copy") -> str:
    remedy = _REMEDIES.get(copy.kind)
    return f"{copy.kind}: {copy.place}" + f" ({remedy})" * bool(remedy)


def _wrapped(text: str) -> str:
    lines = textwrap.wrap(text, 96, break_long_words=False, break_on_hyphens=False)
    return "  " + "\n    ".join(lines)
