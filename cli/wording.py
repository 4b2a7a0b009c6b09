"""Counts, lists and records as text."""

import textwrap
from typing import Any

SHOWN_IDS = 5


def counts(values: dict[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in values.items()) or "none"


def some(names: list[str]) -> str:
    more = f", and {len(names) - SHOWN_IDS} more" * (len(names) > SHOWN_IDS)
    return ", ".join(names[:SHOWN_IDS]) + more


def record(fields: dict[str, Any]) -> str:
    """Short fields first, then texts and lists."""
    short, long = [], []
    for name, value in fields.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            long.append(f"\n{name}:\n" + "\n".join(map(_item, value)))
        elif isinstance(value, list):
            short.append(f"{name}: {some(value)}")
        elif isinstance(value, str) and "\n" in value:
            long.append(f"\n{name}:\n{textwrap.indent(value.rstrip(), '    ')}")
        elif value is not None:
            short.append(f"{name}: {value}")
    return "\n".join(short + long)


def _item(fields: dict[str, Any]) -> str:
    if "rolled_back" in fields:
        state = " (rolled back)" * fields["rolled_back"]
        return f"  - {fields['verifier_version']}{state} | {fields['reason']}"
    text = " | ".join(str(value).strip() for value in fields.values())
    return "  - " + text.replace("\n", "\n    ")
