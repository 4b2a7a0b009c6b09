"""What is checked when an export is made again from its manifest."""

from importlib.metadata import version

from ..datasets.exports.manifest import Manifest
from ..datasets.exports.plan import Plan
from ..warehouse.errors import BadInput, Refused
from ..warehouse.records import Task
from .context import Context


def libraries() -> dict[str, str]:
    return {name: version(name) for name in ("datasets", "pyarrow")}


def require_own(context: Context, manifest: Manifest) -> None:
    if manifest.verifiers.keys().isdisjoint(context.store.values(Task, "task_id")):
        raise BadInput(
            f"None of the manifest's tasks is in {context.layout.root}. "
            "Name the workspace that made the export with -w."
        )


def withdrawn_since(context: Context, manifest: Manifest, plan: Plan) -> dict[str, str]:
    """The tasks, overlays and groups that may no longer reach training, each with the reason.

    An overlay that fails only under a later verifier still holds under the pinned one.
    """
    found, pinned = dict(manifest.withdrawn), manifest.verifiers
    overlay_ids = plan.ids("overlay_id")
    for row in (row for row in context.fetch("export_barred") if row["task_id"] in pinned):
        is_refuted = (
            row["why"] == "quarantined" and row["verifier_version"] == pinned[row["task_id"]]
        )
        if row["overlay_id"] is None:
            found[row["task_id"]] = f"the task is {row['why']}"
        elif row["overlay_id"] in overlay_ids and (row["verifier_version"] is None or is_refuted):
            found[row["overlay_id"]] = f"the overlay is {row['why']}"
    cheaters = [row["rollout_id"] for row in context.fetch("cheaters")]
    found |= dict.fromkeys(plan.groups_rewarding(cheaters), "a success of the group is a cheat")
    held = [row["rollout_id"] for row in context.fetch("export_quarantined")]
    found |= dict.fromkeys(plan.groups_holding(held), "a rollout of the group is quarantined")
    return dict(sorted(found.items()))


def check_same(earlier: Manifest, made: Manifest) -> bool:
    """Whether the files are. Only a withdrawal may make them differ."""
    if strays := made.verifiers.items() - earlier.verifiers.items():
        raise _differs(earlier, f"it would hold a task that it lacked, {min(strays)[0]}")
    if made.withdrawn != earlier.withdrawn:
        return False
    if changed := sorted({name for name, _ in made.sha256.items() ^ earlier.sha256.items()}):
        more = f" and {len(changed) - 1} more" * (len(changed) > 1)
        raise _differs(earlier, f"{changed[0]}{more} would not have the manifest's hash")
    return True


def _differs(earlier: Manifest, how: str) -> Refused:
    then = {"taskmill": earlier.taskmill, **earlier.libraries}
    now = {"taskmill": version("taskmill"), **libraries()}
    needed = [f"{name} {old}" for name, old in then.items() if now.get(name) != old]
    remedy = (
        f"It was made with {', '.join(needed)}. Install that, or make a new export."
        if needed
        else "The manifest was edited, or the workspace is not as it was. Make a new export."
    )
    return Refused(f"Nothing was exported, because {how}. {remedy}")
