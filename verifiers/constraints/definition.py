"""A constraint kind. One definition gives its parameters, its wordings and its check."""

import inspect
import itertools
import string
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, get_args, get_type_hints

from pydantic import Field, TypeAdapter, ValidationError

from ...warehouse.errors import BadInput, unknown_choice
from .facts import NEEDS, Facts

Family = Literal["scope", "structure", "style", "docs", "tests", "trajectory", "commits", "message"]
FAMILIES: tuple[Family, ...] = get_args(Family)
EPISODE_FAMILIES = ("trajectory", "commits", "message")
Parameters = dict[str, Any]
# One sentence for each way in which the rule was broken, so none means that it holds.
Breaches = Iterator[str]
Choices = Sequence[Any] | Callable[[Facts], Sequence[Any]]

Limit = Annotated[int, Field(ge=0)]
Text = Annotated[str, Field(pattern=r"\S")]
Texts = Annotated[list[Text], Field(min_length=1)]


class _Wording(string.Formatter):
    """`{x:code}` is in backticks, a list joined by "and" (`{x:or}` by "or"); `{n:#file}` counts."""

    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec.startswith("#"):
            return f"{value} {format_spec[1:]}{'s' * (value != 1)}"
        if format_spec not in ("code", "or"):
            return super().format_field(value, format_spec)
        *rest, last = (f"`{item}`" for item in (value if isinstance(value, list) else [value]))
        return (
            f"{', '.join(rest)} {'or' if format_spec == 'or' else 'and'} {last}" if rest else last
        )


@dataclass(frozen=True)
class Kind:
    name: str
    family: Family
    wordings: tuple[str, ...]
    check: Callable[..., Iterable[str]]
    choices: Mapping[str, Choices]
    draw: Callable[[Facts], Sequence[Parameters]] | None
    meet: Callable[..., object] | None
    breach: Callable[..., object] | None
    topics: frozenset[str]
    version: int
    needs: frozenset[str]

    @property
    def reads_patch_only(self) -> bool:
        return self.family not in EPISODE_FAMILIES

    @property
    def is_built_in(self) -> bool:
        return self.check.__module__.startswith(f"{__package__}.")

    @cached_property
    def parameters(self) -> dict[str, TypeAdapter[Any]]:
        hints = get_type_hints(self.check, include_extras=True)
        names = list(inspect.signature(self.check).parameters)[1:]
        return {name: TypeAdapter(hints.get(name, Any)) for name in names}

    def suits(self, facts: Facts) -> bool:
        return self.needs <= facts.offers

    def options(self, facts: Facts) -> list[Parameters]:
        """Every set of parameters that suits the task, which may be none."""
        if not self.suits(facts):
            return []
        with self.blamed():
            lists = (given(facts) if callable(given) else given for given in self.choices.values())
            each = [dict(zip(self.choices, row, strict=True)) for row in itertools.product(*lists)]
            drawn = self.draw(facts) if self.draw else [{}]
            return [one | more for one in each for more in drawn]

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """What a user's own code raises is no fault of taskmill's."""
        try:
            yield
        except Exception as error:
            if self.is_built_in or isinstance(error, BadInput):
                raise
            raise BadInput(
                f"The constraint kind {self.name} raised {type(error).__name__}: {error}. "
                "Mend its choices, `meet` or `breach`, or take it out of `overlays.plugins`."
            ) from error

    def problem_with(self, parameters: object) -> str | None:
        """A parameter that is missing or wrong is never replaced by another."""
        if not isinstance(parameters, dict) or parameters.keys() != self.parameters.keys():
            return f"Its parameters must be exactly: {', '.join(self.parameters) or 'none'}."
        for name, adapter in self.parameters.items():
            try:
                adapter.validate_python(parameters[name], strict=True)
            except ValidationError as error:
                return f"Its parameter `{name}` is not valid: {error.errors()[0]['msg']}."
        return None

    def outline(self, wording: str) -> str:
        """With each parameter's name in its place."""
        return self.say(wording, {name: name.upper() for name in self.parameters})

    def say(self, wording: str, parameters: Parameters) -> str:
        return _Wording().vformat(wording, (), parameters)


def kind(
    family: Family,
    *wordings: str,
    draw: Callable[[Facts], Sequence[Parameters]] | None = None,
    meet: Callable[..., object] | None = None,
    breach: Callable[..., object] | None = None,
    topics: str = "",
    version: int = 1,
    needs: str = "python",
    **choices: Choices,
) -> Callable[[Callable[..., Iterable[str]]], Kind]:
    """Makes a kind of a check, which takes an `Evidence` and the parameters, and yields breaches.

    Each parameter has its `choices`: a list, or a function of the task's `Facts`. `draw` gives
    whole sets of parameters, where they depend on each other.

    `meet` and `breach` take a `Plan` and the parameters. `meet` changes the plan so that it follows
    the rule, and is needed unless the plain reference does. `breach` makes it break the rule, and
    is needed unless the plain reference does.

    Kinds that share a word of `topics` never stand in one overlay. Raise `version` when the check
    changes, and stored rollouts and witnesses are checked again.

    It is laid only on tasks that offer every word of `needs`. Each is a `Need`.
    """

    def define(check: Callable[..., Iterable[str]]) -> Kind:
        name, shared = check.__name__, frozenset(topics.split())
        wanted = frozenset(needs.split() + ["patch"] * (family not in EPISODE_FAMILIES))
        made = Kind(
            name, family, wordings, check, choices, draw, meet, breach, shared, version, wanted
        )
        if problem := _problem(made):
            raise BadInput(f"The constraint kind {name} cannot be used. {problem}")
        return made

    return define


def _problem(made: Kind) -> str | None:
    names = made.parameters.keys()
    if made.family not in FAMILIES:
        return unknown_choice("family", made.family, FAMILIES)
    if unknown := made.needs - NEEDS:
        return unknown_choice("need", min(unknown), sorted(NEEDS))
    if not made.wordings:
        return "Give it a wording after its family."
    if made.choices.keys() - names or (not made.draw and names - made.choices.keys()):
        return f"Give choices for exactly its check's parameters: {', '.join(names) or 'none'}."
    for wording in made.wordings:
        if {field for _, field, _, _ in _Wording().parse(wording) if field is not None} != names:
            listed = ", ".join(f"{{{name}}}" for name in names) or "none"
            return f"The wording {wording!r} must state each parameter, and no other: {listed}."
    return None
