"""Deterministic ids."""

import hashlib


def digest(*parts: str | bytes | int | None) -> str:
    """Sixteen hex digits that depend on the parts, their order and where each one ends."""
    state = hashlib.sha256()
    for part in parts:
        if part is None:
            state.update(b"-")
            continue
        data = part if isinstance(part, bytes) else str(part).encode("utf-8", "surrogatepass")
        state.update(b"%d:" % len(data) + data)
    return state.hexdigest()[:16]
