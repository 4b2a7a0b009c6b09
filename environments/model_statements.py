"""Asks a model for a statement's title and opening. What admission has checked stays as it is.

The model sees only what the agent will see, but it may know the library by heart.
"""

import re

from .model_faults import Unusable
from .statements import render

KINDS = ("repair", "implement")  # whose statements keep their facts out of the first paragraph
_REPLY = re.compile(r"(?ims)^[#* ]*(?:title\**:|#)[* ]*([^\n]+?)[* ]*\n(.+)")
_NOT_PROSE = re.compile(r"(?m)```|~~~|https?://|www\.|<!--|^\s*(#|[-*] |---|\**(Expected|What h))")
# What reads as a fact: quoted code, a name with an underscore or a call, and a number.
_FACT = re.compile(r"`[^`]+`|\b\w*[_\d]\w*|\b\w+(?=\()")
_MAX_TITLE, _MIN_OPENING, _MAX_OPENING = 120, 40, 800


def statement_prompt(statement: str, variant: int) -> str:
    return render("ask_statement", issue=statement.rpartition("\n---\n")[0], variant=variant)


def read_statement(statement: str, reference_patch: bytes, reply: str) -> str:
    """The statement with the reply's title and opening. Raises Unusable."""
    found = _REPLY.search(reply.replace("\r\n", "\n"))
    if found is None or _NOT_PROSE.search(found[2]) or _NOT_PROSE.search(found[1]):
        raise Unusable("unusable_reply", "it is not a title and plain prose")
    title, opening = (" ".join(part.split()) for part in found.groups())
    prose = f"{title} {opening}"
    has_fit_size = 0 < len(title) <= _MAX_TITLE and _MIN_OPENING <= len(opening) <= _MAX_OPENING
    if not (has_fit_size and prose.isprintable()):
        raise Unusable("unusable_reply", "it is too short, too long or not text")
    if _quotes(reference_patch, prose):
        raise Unusable("answer_visible", "the statement")
    stated = set(re.findall(r"\w+", " ".join(_FACT.findall(prose))))
    if invented := stated - set(re.findall(r"\w+", statement)):
        raise Unusable("invents_facts", min(invented))
    _, _, checked = statement.split("\n\n", 2)
    return f"# {title}\n\n{opening}\n\n{checked}"


def _quotes(patch: bytes, prose: str) -> bool:
    """As admission's check of a statement, but whatever the spacing."""
    lines = re.findall(r"(?m)^\+(?!\+\+ )(.*)", patch.decode(errors="replace"))
    squeezed = "".join(prose.split())
    return any(len(line.strip()) >= 12 and "".join(line.split()) in squeezed for line in lines)
