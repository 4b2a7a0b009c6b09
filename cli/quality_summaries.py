"""The quality gate, in words."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .wording import SHOWN_IDS

if TYPE_CHECKING:
    from ..api.validating import Gate


def gate(result: Gate) -> str:
    failed = [check for check in result.checks if not check.passed]
    held = f"{len(result.checks) - len(failed)} of {len(result.checks)} checks hold"
    lines = [f"The gate {'passes' if result.passed else 'fails'}: {held}."]
    for check in failed:
        more = ", ..." * (len(check.offenders) > SHOWN_IDS)
        ids = f" ({', '.join(check.offenders[:SHOWN_IDS])}{more})" * bool(check.offenders)
        lines.append(f'{check.severity}: "{check.name}" does not hold{ids}')
    return "\n".join(lines)
