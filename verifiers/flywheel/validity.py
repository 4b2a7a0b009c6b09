"""Whether an input is one on which a task may demand the reference's result, and on what ground."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ...environments.functions import Function
from ...warehouse.records import Basis
from .domains import HUGE, UNTESTED, Domains
from .parameters import options_of
from .programs import Program, Slot
from .traits import ITEM, magnitudes

# Words by which docs allow a trait.
_ALLOWING = {
    "empty": r"empty|no (items|elements)",
    "negative": r"negative|minus|absolute|sign(ed)?",
    "zero": r"zero|non-?negative",
    "repeats": r"duplicates?|repeat(s|ed)?|occurrences?|frequenc(y|ies)|counts?",
    "unsorted": r"unsorted|sorts?|any order",
    "ragged": r"(different|unequal|varying) lengths?|shortest|longest",
    "capital": r"upper ?-?case|lower ?-?case|capital\w*|case-?(in)?sensitive",
    "letter": r"lower ?-?case|letters?",
    "digit": r"digits?|numbers?|numeric",
    "space": r"(white)?spaces?|words",
    "padded": r"whitespace|leading|trailing",
    "line break": r"whitespace|newlines?|line breaks?|tabs?",
    "non-ASCII": r"unicode|non-ascii|accent\w*",
    "sign": r"punctuation|special characters?|non-?alphanumeric|symbols?",
    "float": r"floats?|floating|fraction\w*|real numbers?",
    "NoneType": r"None",
}
_ALLOWING["unequal lengths"] = _ALLOWING["ragged"]
_DENIAL = r"(\bnon-?|\b(not|no|never|cannot|without)\s+(be\s+|contain\s+|have\s+|an?\s+)*)"
_NEVER = r"\b(not|no|never|cannot|without|except|other than)\b[\w ]{0,20}\W*"
_REFUSED = r"\W*[\w ]{0,25}\b(not (allowed|supported|permitted|valid)|invalid|reserved|undefined)"
_FORBIDDING = {
    "None": rf"(non-?|{_NEVER})(None|null)\b|\bNone{_REFUSED}",
    "zero": rf"positive|(non-?|{_NEVER})(zero|0)\b|(> ?|than )(0|zero)\b|(>= ?|least )(1|one)\b",
    "empty": rf"(non-?|{_NEVER})empty|\bempty{_REFUSED}",
}
_TYPES = frozenset(
    ("int", "float", "str", "bytes", "bool", "NoneType", "list", "tuple", "dict", "set", "mixed")
)
# Preconditions seldom speak of these, and a reference seldom means what it does with them.
_UNSTATED = _TYPES | {"non-ASCII", "line break"}


@dataclass(frozen=True)
class Validity:
    """`prose` is what the agent can read of the functions. `preconditions` are in its statement."""

    functions: Sequence[Function]
    prose: str
    preconditions: str | None

    @cached_property
    def allows_fractions(self) -> bool:
        return self._mentions("float")

    @cached_property
    def _text(self) -> str:
        arguments = (a for f in self.functions for a in ast.walk(f.node.args))
        hints = [ast.unparse(hint) for a in arguments if (hint := getattr(a, "annotation", None))]
        return "\n".join([self.prose, *hints, self.preconditions or ""])

    @cached_property
    def _mentioned(self) -> set[str]:
        return {trait for trait, words in _ALLOWING.items() if self.says(words)}

    def _mentions(self, trait: str) -> bool:
        return ("sign" if trait.startswith("sign ") else trait) in self._mentioned

    def basis(self, program: Program, domains: Domains) -> tuple[Basis | None, str]:
        """The ground on which the input is valid, or else what is new about it."""
        novel = domains.novel(program)
        unexplained = sorted(
            (slot, trait) for slot, trait in novel if not self._documents(program, slot, trait)
        )
        if self.preconditions:  # the guard has checked them
            unexplained = [
                (slot, trait) for slot, trait in unexplained if _bare(trait) in _UNSTATED
            ]
        if unexplained:
            (callee, place), trait = unexplained[0]
            return None, f"no test passes such a value ({trait}) as argument {place} of {callee}"
        return "stated" if self.preconditions else "documented" if novel else "tested", ""

    def changes_types(self, program: Program, domains: Domains) -> bool:
        return any(_bare(trait) in _TYPES for _, trait in domains.novel(program))

    def _documents(self, program: Program, slot: Slot, trait: str) -> bool:
        pairs = zip(program.template.slots, program.values, strict=True)
        values = [value for at, value in pairs if at == slot]
        if trait == UNTESTED:
            # A word, or a text in place of one, is likely to be one of a few choices.
            texts = [value for value in values if isinstance(value, str)]
            words = [text for text in texts if _is_word(text) or slot[1] in self._word_options]
            quoted = (w and re.search(rf"['\"`]{re.escape(w)}['\"`]", self.prose) for w in words)
            falsy = [value for value in values if not value and value is not False]
            if any(map(self.forbids, falsy)) or (falsy and slot[1] in self._taken_as_absent):
                return False
            return not slot[1].isdigit() and self._has_word(slot[1]) and all(quoted)
        if trait == HUGE:
            numbers = [int(digits) for digits in re.findall(r"\b\d{1,12}\b", self.prose)]
            return max(magnitudes(value)[0] for value in values) <= max(numbers, default=0) + 1
        return self._mentions(_bare(trait))

    def names(self, exception: str) -> bool:
        return self._has_word(exception.rpartition(".")[2])

    def _has_word(self, word: str) -> bool:
        return bool(re.search(rf"\b{re.escape(word)}\b", self.prose))

    def forbids(self, falsy: object) -> bool:
        """Whether the docs rule it out anywhere."""
        kind = "None" if falsy is None else "zero" if falsy == 0 else "empty"
        return bool(re.search(rf"(?i){_FORBIDDING[kind]}|truthy", self._text))

    @cached_property
    def _taken_as_absent(self) -> set[str]:
        """Names whose truth the reference asks, so that what it does with 0 may be an accident."""
        asked: list[ast.AST] = []
        for node in (node for function in self.functions for node in ast.walk(function.node)):
            asked += node.values[:-1] if isinstance(node, ast.BoolOp) else []
            if isinstance(node, ast.If | ast.IfExp | ast.While):
                asked += [node.test, *getattr(node.test, "values", ())]
            asked += (
                [node.operand] if isinstance(node, ast.UnaryOp) and type(node.op) is ast.Not else []
            )
        return {node.id for node in asked if isinstance(node, ast.Name)}

    @cached_property
    def _word_options(self) -> set[str]:
        every = (pair for function in self.functions for pair in options_of(function))
        return {option.arg for option, default in every if _is_word(getattr(default, "value", 0))}

    def says(self, pattern: str) -> bool:
        """Whether the docs, hints or preconditions have these words, and do not deny them."""
        found, denied = (re.search(rf"(?i){d}({pattern})\b", self._text) for d in (r"\b", _DENIAL))
        return bool(found and not denied)


def _is_word(value: object) -> bool:
    return isinstance(value, str) and any(map(str.isalpha, value))


def _bare(trait: str) -> str:
    return trait.replace(ITEM, "").removeprefix("key ")
