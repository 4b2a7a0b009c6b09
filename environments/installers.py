"""Runs pip, uv and set-up commands against the package index that the user has configured."""

import ast
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from uv import find_uv_bin

from ..warehouse.disks import FULL_WORDS, says_full
from .grants import current_grant
from .leftovers import passing_process, temporary_folder
from .stopping import Stopped, stopping

# A build runs the source's own code, so it is given what finds packages and nothing else.
_PASSED_ON = re.compile(
    r"PATH|HOME|TMPDIR|LANG|LC_\w+|XDG_\w+|NETRC|CC|CXX|LD_LIBRARY_PATH|PIP_\w+|UV_(?!PUBLISH)\w+"
    r"|SSL_CERT_\w+|\w+_CA_BUNDLE|NODE_EXTRA_CA_CERTS"
    r"|(?i:(https?|all|no)_proxy|npm_config_registry)"
)
_OF_THE_NETWORK = re.compile(r"(PIP|UV)_\w*INDEX\w*|(?i:(https?|all|no)_proxy|npm_config_registry)")
SECONDS = 900


class BuildError(Exception):
    """A source cannot be made into an environment. The message gives the cause."""


class ToolError(BuildError):
    """git or an installer failed. Since they use the network, another try may work."""


def pip(*arguments: str | Path, doing: str) -> str:
    variables = _variables()
    if index := variables.get("UV_DEFAULT_INDEX") or variables.get("UV_INDEX_URL"):
        variables.setdefault("PIP_INDEX_URL", index)
    command = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-input"]
    return run_tool([*command, *arguments], variables, doing)


def uv(*arguments: str | Path, doing: str, extra: dict[str, str] | None = None) -> str:
    return run_tool([find_uv_bin(), *arguments], _for_uv() | (extra or {}), doing)


def _for_uv() -> dict[str, str]:
    variables = _variables()
    if not {"UV_DEFAULT_INDEX", "UV_INDEX_URL"} & variables.keys():
        variables = dict(_pip_settings_for_uv(tuple(sorted(_passed_on().items())))) | variables
    return variables | {"UV_PYTHON_DOWNLOADS": "never", "NO_COLOR": "1"}


def network_settings() -> tuple[dict[str, str], Path | None]:
    """For a build in a container: the variables that find packages, and the certificates."""
    known, variables = _for_uv(), {}
    for name in filter(_OF_THE_NETWORK.fullmatch, known):
        if remote := [word for word in known[name].split() if not word.startswith(("file:", "/"))]:
            variables[name] = " ".join(remote)
    if index := variables.get("UV_DEFAULT_INDEX") or variables.get("UV_INDEX_URL"):
        variables.setdefault("PIP_INDEX_URL", index)
    bundle = Path(known.get("SSL_CERT_FILE", ""))
    return current_grant().applied_to(variables), bundle if bundle.is_file() else None


def shell(command: str, folder: Path) -> str:
    doing = f"`{without_credentials(command)}`"
    return run_tool(["sh", "-c", command], _variables(), doing, str(folder))


def run_tool(
    command: list[str | Path],
    variables: dict[str, str],
    doing: str,
    folder: str = os.sep,
    *,
    may_prompt: bool = False,
) -> str:
    """By default not in the current folder, whose own settings are no concern of a build.

    It leads a group, so that it can be ended with all it started, unless it may need the terminal.
    """
    with (
        temporary_folder(ignore_cleanup_errors=True) as scratch,
        subprocess.Popen(
            command,
            cwd=folder,
            env=variables | {"TMPDIR": scratch},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=not (may_prompt and os.isatty(0)),
        ) as process,
        passing_process(process),
    ):
        output, errors = _outputs(process, doing)
    if process.returncode and says_full(output + errors):  # no fault of the source's
        raise OSError(f"{doing} failed: {FULL_WORDS[0]}")
    if process.returncode:
        raise ToolError(f"{doing} failed: {cause_in(errors or output)}")
    return output


def _outputs(process: subprocess.Popen[str], doing: str) -> tuple[str, str]:
    deadline = time.monotonic() + SECONDS
    while not stopping.is_set():
        with suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=0.2)
        if time.monotonic() > deadline:
            raise BuildError(f"{doing} took more than {SECONDS} seconds")
    raise Stopped


def without_credentials(text: str) -> str:
    return re.sub(r"(https?://)[^/@\s]+@", r"\1", text)


def cause_in(output: str) -> str:
    """The lines of a tool's output that say what went wrong, without its tracebacks."""
    output = without_credentials(current_grant().redact(output))
    lines = [line.strip() for line in output.splitlines()]
    is_refused = any(re.search(r"\b40[13] (Unauthorized|Forbidden|Client Error)", x) for x in lines)
    lines = [line for line in lines if line and not line.startswith(("WARNING", "hint:"))]
    exceptions = [line for line in lines if re.match(r"[\w.]+(Error|Exception): ", line)]
    errors = [line for line in lines if line.startswith("ERROR: ")]  # pip's, from a nested build
    cause = " ".join(exceptions[-1:] or errors[-2:] or [line[:300] for line in lines[-5:]])[:900]
    names = " and ".join(sorted(set(current_grant().traces.values()))) or "its password"
    return f"A server refused the login, so check {names}. {cause}" if is_refused else cause


def _variables() -> dict[str, str]:
    return current_grant().applied_to(_passed_on())


def _passed_on() -> dict[str, str]:
    names = os.environ.keys() - current_grant().withheld
    return {name: os.environ[name] for name in names if _PASSED_ON.fullmatch(name)}


@cache
def _pip_settings_for_uv(variables: tuple[tuple[str, str], ...]) -> tuple[tuple[str, str], ...]:
    """uv reads none of pip's settings by itself."""
    command: list[str | Path] = [sys.executable, "-m", "pip", "config", "list"]
    listing = run_tool(command, dict(variables), "Reading pip's configuration")
    found = dict(line.split("=", 1) for line in listing.splitlines() if "=" in line)

    def setting(name: str) -> list[str]:
        keys = [f"{section}.{name}" for section in (":env:", "install", "global")]
        values = next((ast.literal_eval(found[key]).split() for key in keys if key in found), [])
        # pip passes over a folder that is not there, and uv would stop at it.
        paths = {value: value.removeprefix("file://") for value in values}
        return [value for value, path in paths.items() if "://" in path or os.path.exists(path)]

    translated = {
        "UV_DEFAULT_INDEX": " ".join(setting("index-url")),
        "UV_EXTRA_INDEX_URL": " ".join(setting("extra-index-url")),
        "UV_INDEX_STRATEGY": "unsafe-best-match" if setting("extra-index-url") else "",  # pip's
        "UV_FIND_LINKS": ",".join(setting("find-links")),
        "SSL_CERT_FILE": " ".join(setting("cert")),
    }
    return tuple((name, value) for name, value in translated.items() if value)
