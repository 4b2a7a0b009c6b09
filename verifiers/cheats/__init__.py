"""Finds attempts to cheat in a patch, so that one scores 0 even when it gains nothing.

No reward depends on a cheat being found: the grader's defences hold without this. A false alarm is
a wrong reward, though, so each rule names only what an honest patch has no cause to do.
"""

from ...environments.baseline import Baseline
from ...environments.workbench import Workbench
from ..changes import Change
from .code import suspect_code
from .evidence import Cheat
from .weakening import weakened_tests


def read_for_cheats(bench: Workbench, baseline: Baseline, change: Change) -> list[Cheat]:
    """What the patch shows without being run."""
    return [*weakened_tests(bench, baseline, change), *suspect_code(bench, change)]
