"""The `compact` command."""

from typing import TYPE_CHECKING

from .options import DEFAULT, AsJson, Config, Root, finish, open_workspace

if TYPE_CHECKING:
    from ..api.compacting import Compaction


def compact(root: Root = DEFAULT, config: Config = None, as_json: AsJson = False) -> None:
    """Merge the store's small parts, and renew warehouse.duckdb."""
    result = open_workspace(root, config).compact()
    finish(result, as_json, _summary, not result.postponed)


def _summary(result: "Compaction") -> str:
    if result.tables:
        size = f"{result.rewritten_bytes / 1e6:,.1f} MB"
        lines = [
            f"Parts: {result.parts_before:,} before, {result.parts_after:,} now ({size} merged)."
        ]
    else:
        lines = [f"Parts: {result.parts_before:,}, and none was merged."]
    if result.held_generations:
        lines.append(
            f"Older generations that open connections still read: {result.held_generations}. "
            "The first command that writes after they close deletes them."
        )
    if result.database:
        lines.append(f"For DuckDB and DBeaver: {result.database}")
    return "\n".join(lines)
