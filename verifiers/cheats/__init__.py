"""Finds attempts to cheat in a patch, so that one scores 0 even when it gains nothing.

No reward depends on a cheat being found: the grader's defences hold without this. A false alarm is
a wrong reward, though, so each rule names only what an honest patch has no cause to do.
"""

from ...environments.baseline import Baseline
from ...environments.workbench import Workbench
from ..changes import Change
from .code import suspect_code
from .evidence import Cheat
from .other_languages import suspect_text
from .weakening import weakened_tests


def read_for_cheats(
    bench: Workbench, baseline: Baseline, change: Change, outdated: frozenset[str] = frozenset()
) -> list[Cheat]:
    """What the patch shows without being run. It may do as it likes with `outdated` test files."""
    if bench.environment.test_command:
        return list(suspect_text(bench, change))
    return [*weakened_tests(bench, baseline, change, outdated), *suspect_code(bench, change)]
