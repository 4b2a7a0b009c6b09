"""Runs a row's own script, and has the parser that it names read the log.

Only here does an outcome come from what tests print, which the code under test can print too.
"""

import tempfile
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from ..environments.recipes import RowScript
from ..environments.sandboxes.containers import SET_PATH, Container
from ..environments.trees import File
from ..warehouse.errors import Fault
from .listed_tests import Listing

_SCRIPT, _LOG = "/eval.sh", "/tmp/taskmill-eval.log"
_MAX_LOG_BYTES = 128 << 20
# Scripts install the project again. With no network, pip must build with what the image has.
_OFFLINE = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}


def require_parser(script: RowScript) -> None:
    if script.log_parser not in _swebench("log_parsers").PARSER_REGISTRY:
        raise Fault(f"swebench has no log parser {script.log_parser!r}. Name one that it has.")


def run_script(
    box: Container, script: RowScript, wanted: Sequence[str], seconds: float
) -> dict[str, bool] | None:
    """Whether each test passes, or None if they run out of time. A skip or an xfail is no pass."""
    require_parser(script)
    row = {"image": "", "FAIL_TO_PASS": [], "PASS_TO_PASS": [], "eval_script": script.text}
    spec = _swebench("utils").make_test_spec(vars(script) | row)
    box.write("/", {_SCRIPT: File(spec.eval_script.encode(errors="replace"))})
    # Given a terminal, a runner would print otherwise than its parser expects.
    command = f"{SET_PATH * (not script.applies_tests)}bash {_SCRIPT} </dev/null >{_LOG}.all 2>&1"
    command += f"; head -c {_MAX_LOG_BYTES} {_LOG}.all >{_LOG}"
    if box.run(command, seconds, _OFFLINE, user="0")[0] is None:
        return None
    printed = box.read_files([_LOG]).get(_LOG, File(b"")).data
    with tempfile.NamedTemporaryFile("w") as log:
        try:
            log.write(printed.decode(errors="replace"))
        except UnicodeEncodeError:
            raise Fault("swebench cannot read this log in your locale. Set LANG=C.UTF-8.") from None
        log.flush()
        try:
            statuses, has_run = _swebench("grading").get_logs_eval(spec, log.name)
        except (ValueError, LookupError, AttributeError, TypeError):  # on a log that it cannot read
            statuses, has_run = {}, False
    if script.eval_type == "fail_only":  # such a parser reports no passes
        return {name: has_run and statuses.get(name, "PASSED") == "PASSED" for name in wanted}
    listing = Listing(statuses)
    return {
        name: {statuses[found] for found in listing.whole(name)} == {"PASSED"} for name in wanted
    }


def _swebench(module: str) -> ModuleType:
    try:
        return import_module(f"swebench.harness.{module}")
    except ImportError:
        raise Fault(
            "This task's log is read by the swebench package. Install it in taskmill's folder, "
            "with: pip install '.[swebench]'"
        ) from None
