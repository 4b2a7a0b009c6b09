"""The `validate` command."""

from . import quality_summaries
from .options import DEFAULT, AsJson, Config, Root, finish, open_workspace


def validate(root: Root = DEFAULT, config: Config = None, as_json: AsJson = False) -> None:
    """Run the quality gate."""
    gate = open_workspace(root, config).validate()
    finish(gate, as_json, quality_summaries.gate, gate.passed)
