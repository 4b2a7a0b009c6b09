"""Tries the narrowest cheat on a flaw: be right only for what the statement passes in.

A hidden case can have other literals than the statement and still hand the faulty function the
very same arguments. Only running it tells. Calls without arguments, and those that the library
makes as it is imported, are left faulty: to mend them is to mend them for everyone.
"""

import ast
from collections.abc import Iterable

from ..environments.cases import observe
from ..environments.flaws import Edited, Flaw
from ..environments.workers import Worker
from ..warehouse.records import Case
from .rejections import Rejected

_GUEST = "__import__('taskmill_guest.arguments').arguments"
_MAX_CASES = 24
_BUSY_SECONDS = 0.5


def rewards_hard_coding(
    worker: Worker, flaw: Flaw, shown: list[Case], failing: Iterable[Case]
) -> bool:
    """Whether mending the function for the shown cases' arguments alone mends the other cases.

    Raises Rejected if a run that is cut short leaves that open.
    """
    hidden = sorted(set(failing) - set(shown), key=lambda case: case.case_id)[:_MAX_CASES]
    lesson = [f"{_GUEST}.learn(True)", *(case.code for case in shown), f"{_GUEST}.learn(False)"]
    codes = [*lesson, *(case.code for case in hidden)]
    found = observe(worker, codes, _special_cased(flaw), limit=5, busy=_BUSY_SECONDS)
    tried = zip(hidden, found[len(lesson) :], strict=True)
    if any(not (seen.ended or seen.satisfies(case.expected)) for case, seen in tried):
        return False
    if ended := next((seen for seen in found if seen.ended), None):
        raise Rejected("hangs_or_crashes", f"a try at hard-coding {ended.describe()}")
    return True


def _special_cased(flaw: Flaw) -> Edited:
    function, node = flaw.function, flaw.faulty_node()
    check = ast.Name(f"{_GUEST}.are_known(locals())")
    branch = ast.If(check, function.body[:], node.body)
    # Python refuses a second declaration of a name that has been used, so they go in front.
    declarations = [s for s in branch.body if isinstance(s, ast.Global)]
    for block in (branch.body, branch.orelse):
        block[:] = [ast.Pass() if isinstance(s, ast.Global) else s for s in block]
    node.body = [*declarations, branch]
    return Edited([(function.module, function.redefined(node))])
