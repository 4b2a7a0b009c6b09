"""Which lines of the library run, and which of them touch the system."""

from __future__ import annotations

import cProfile
import inspect
import os
import sys
import threading
from types import CodeType, FrameType
from typing import Any

Lines = dict[str, set[int]]

_SPAWNS = ("subprocess.Popen", "os.exec", "os.fork", "os.posix_spawn", "os.spawn", "os.system")
_TOUCHES = ("open", "os.", "shutil.", "socket.", "tempfile.", "subprocess.", "sqlite3.", "ctypes.")
# After this many calls a test is only watched for the functions it enters, which is far cheaper.
_CALLS_TRACED = 5000


class Tracer:
    def __init__(self, sources: list[str]) -> None:
        self._sources = {os.path.abspath(path): path for path in sources}
        self._calls = self._all_calls = 0  # of the library's functions, and of any
        self._owner = threading.get_ident()
        self._profile: cProfile.Profile | None = None
        self._lines: Lines = {}
        self._spawned = self._touched = False
        self.sharing = 0  # above 0 while code runs whose effects outlive one test
        self.shared: Lines = {}
        self.touching: Lines = {}
        sys.addaudithook(self._audit)

    def start(self) -> None:
        threading.settrace(self._call)
        sys.settrace(self._call)

    def stop(self) -> None:
        sys.settrace(None)
        if self._profile is not None:
            self._profile.disable()
            entries = self._profile.getstats()
            self._all_calls += sum(entry.callcount for entry in entries)
            for code in (entry.code for entry in entries):
                if isinstance(code, CodeType) and code.co_filename in self._sources:
                    path = self._sources[code.co_filename]
                    self._lines.setdefault(path, set()).add(code.co_firstlineno)
            self._profile = None

    def take(self) -> dict[str, Any]:
        """What was seen since the last call."""
        seen = {
            "lines": as_lists(self._lines),
            "calls": self._calls,
            "all_calls": self._all_calls,
            "spawned": self._spawned,
            "touched": self._touched,
        }
        self._lines, self._spawned, self._touched = {}, False, False
        self._calls = self._all_calls = 0
        return seen

    def _call(self, frame: FrameType, event: str, argument: Any) -> Any:
        self._all_calls += 1
        code = frame.f_code
        path = self._sources.get(code.co_filename)
        if path is None or not code.co_flags & inspect.CO_OPTIMIZED:
            if code.co_name != "<module>" or not _importing(frame):
                return None
            self.sharing += 1
            frame.f_trace_lines = False
            return self._leave_import
        if self.sharing:
            lines = self.shared.setdefault(path, set())
        else:
            lines = self._lines.setdefault(path, set())
            self._calls += 1
            if self._calls > _CALLS_TRACED and self._owner == threading.get_ident():
                lines.add(code.co_firstlineno)
                sys.settrace(None)
                self._profile = cProfile.Profile(subcalls=False, builtins=False)
                self._profile.enable()
                return None

        def line(frame: FrameType, event: str, argument: Any) -> Any:
            if event == "line":
                lines.add(frame.f_lineno)
            return line

        return line

    def _leave_import(self, frame: FrameType, event: str, argument: Any) -> Any:
        if event == "return":
            self.sharing -= 1
        return self._leave_import

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not event.startswith(_TOUCHES):
            return
        self._spawned |= event.startswith(_SPAWNS)
        frame = sys._getframe().f_back
        while frame is not None:
            filename = frame.f_code.co_filename
            if filename.startswith("<frozen importlib") or filename.endswith("linecache.py"):
                return  # Python reading its own modules
            if filename in self._sources:
                self.touching.setdefault(self._sources[filename], set()).add(frame.f_lineno)
                self._touched = True
            frame = frame.f_back


def as_lists(lines: Lines) -> dict[str, list[int]]:
    return {path: sorted(numbers) for path, numbers in list(lines.items())}


def _importing(frame: FrameType) -> bool:
    caller = frame.f_back
    return caller is not None and caller.f_code.co_filename.startswith("<frozen importlib")
