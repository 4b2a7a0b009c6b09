"""Names a source's licence, as an SPDX id where it is a common one."""

import re
from collections.abc import Iterable

from .configs import text_in
from .trees import Tree

# A licence's own words, then the names that metadata gives it. The narrower come first.
_SIGNS = {
    "AGPL": (r"^.{0,200}gnu affero general public", r"agpl|affero"),
    "LGPL": (r"^.{0,200}gnu (lesser|library) general public", r"lgpl|lesser general"),
    "GPL": (r"^.{0,200}gnu general public license", r"\bgpl|general public"),
    "MPL-2.0": (r"mozilla public license,? v(ersion|\.) 2", r"\bmpl|mozilla"),
    "Apache-2.0": (r"apache license,? version 2", r"apache"),
    "MIT": (r"permission is hereby granted, free of charge", r"\bmit\b|expat"),
    "BSD-3-Clause": (r"redistribution and use in source.*endorse or promote", r"bsd.3|new bsd"),
    "BSD-2-Clause": (r"redistribution and use in source", r"bsd.2|simplified bsd"),
    "ISC": (r"and(/or)? distribute this software for any purpose with or without", r"\bisc"),
    "Unlicense": (r"free and unencumbered software", r"\bunlicense\b"),
}


def find_licence(tree: Tree, expression: str | None, claims: Iterable[str]) -> str | None:
    """From an SPDX expression, else the licence files, else what the metadata claims."""
    if expression:
        return expression
    files = (p for p in tree if re.fullmatch(r"(?i)((un)?licen[cs]e|copying)[^/]*", p))
    texts = [" ".join(re.sub("[#*]", "", text_in(tree, p)).lower().split()) for p in files]
    found = {_first(text, 0) for text in texts} - {None}
    claims = [claim.rpartition("::")[2].strip() for claim in claims if 0 < len(claim) < 100]
    found = found or {_first(claim.lower(), 1) or claim for claim in claims[:1]}
    return " AND ".join(sorted(map(str, found))) or None


def _first(text: str, column: int) -> str | None:
    return next((name for name, signs in _SIGNS.items() if re.search(signs[column], text)), None)
