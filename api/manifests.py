"""Reads an export's manifest."""

from dataclasses import asdict
from pathlib import Path

from pydantic import ValidationError

from ..datasets.exports.manifest import MANIFEST, Manifest
from ..warehouse.errors import BadInput, Refused
from ..warehouse.limits import MAX_MANIFEST_BYTES
from ..warehouse.text_files import read_text
from .context import Context
from .purged import Refusals
from .settings import Settings
from .settings_file import overridden


def under_manifest(settings: Settings, manifest: Manifest) -> Settings:
    """The sandbox's limits decide verdicts too."""
    return overridden(settings, "sandbox", **asdict(manifest.runtime.limits))


def require_unpurged(context: Context, manifest: Manifest) -> None:
    refusals = Refusals.of(context)
    if purged := next(filter(None, map(refusals.of_task_id, manifest.verifiers)), None):
        raise Refused(
            f"The manifest's export has tasks of {purged}, which was purged from this workspace. "
            "Make a new export."
        )


def read_manifest(path: Path) -> Manifest:
    """From the file, or from the export's folder."""
    file = path / MANIFEST if path.is_dir() else path
    try:
        text = read_text(file, "the manifest ", MAX_MANIFEST_BYTES, "Export fewer tasks at once.")
        return Manifest.from_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise BadInput(
            f"{file} is not the manifest of an export ({place}{': ' * bool(place)}{first['msg']}). "
            f"Give a folder that `taskmill export` wrote, or the {MANIFEST} in it."
        ) from None
