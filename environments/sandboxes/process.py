"""A plain child process with a throwaway home and working folder. It isolates nothing."""

from pathlib import Path

from .base import GUEST, Launch, guest_variables


class ProcessSandbox:
    name = "process"
    isolated = False

    def problem(self) -> str | None:
        return None

    def launch(self, runtime: Path, scratch: Path, import_roots: list[str]) -> Launch:
        command = [str(runtime / "bin/python"), str(GUEST / "launch.py")]
        return Launch(command, guest_variables(runtime, scratch, import_roots))
