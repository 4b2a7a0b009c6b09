"""What every sandbox back end offers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

GUEST = Path(__file__).resolve().parent.parent / "guest"


@dataclass(frozen=True)
class Launch:
    """A command that starts the guest supervisor."""

    command: list[str]
    variables: dict[str, str]


class Sandbox(Protocol):
    name: str
    isolated: bool

    def problem(self) -> str | None:
        """Why this back end cannot be used here and how to mend it, or None if it can."""
        ...

    def launch(self, runtime: Path, scratch: Path, import_roots: list[str]) -> Launch:
        """`scratch` holds `repo`, `site`, `home` and `tmp`. The guest starts in `repo`."""
        ...


def guest_variables(runtime: Path, scratch: Path, import_roots: list[str]) -> dict[str, str]:
    """The whole of the guest's environment, with the paths as it sees them."""
    search = [*(scratch / "repo" / root for root in import_roots), scratch / "site"]
    return {
        "PATH": f"{runtime}/bin:/usr/local/bin:/usr/bin:/bin",
        "HOME": str(scratch / "home"),
        "TMPDIR": str(scratch / "tmp"),
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "PYTHONPATH": ":".join(map(str, search)),
        "PYTHONHASHSEED": "0",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONNOUSERSITE": "1",
    }
