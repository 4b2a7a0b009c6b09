"""Draws an overlay for a task: a constraint at a time, keeping each that fits with the others."""

import json
import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from ...warehouse.ids import digest
from ...warehouse.records import Constraint, Overlay, Placement
from ..constraints.conditions import Condition
from ..constraints.definition import Kind, Parameters
from .presenting import AGENTS_FILE, texts_of
from .trying import Trials
from .worth import Worth

T = TypeVar("T")

_OPTIONS_TRIED = 3
_SHARE_AT_MAIN_PLACE = 0.7


@dataclass(frozen=True)
class Mix:
    """The fields are those of the `overlays` settings."""

    seed: int
    sizes: Sequence[float]
    families: Mapping[str, float]
    placements: Mapping[Placement, float]
    conditional: float
    replaced: float
    patch_only: float
    evaluation: float
    kinds: Collection[str]
    held_out: Collection[str]
    worth: Worth = field(default_factory=Worth)


def compose(
    trials: Trials, mix: Mix, chance: random.Random, size: int, barred: Collection[str]
) -> Overlay | None:
    """With fewer than `size` constraints if no more fit, and the mix allows that many."""
    draw = _Draw(trials, mix, chance)
    usable = [trials.kinds[name] for name in mix.kinds if name not in barred]
    held = [kind for kind in usable if kind.name in mix.held_out]
    others = [kind for kind in usable if kind.name not in mix.held_out]
    if held and (chance.random() < mix.evaluation or not others):
        draw.fill(held, 1)
        others = usable
    draw.fill(others, size)
    chosen = draw.chosen
    while chosen and not mix.sizes[len(chosen) - 1]:
        chosen = chosen[:-1]
    if not chosen:
        return None
    texts, task_id = texts_of(chosen, chance), trials.ground.problem.task.task_id
    rules = (
        f"{c.kind} {c.parameters} {c.condition} {c.placement} {bool(c.replaces)}" for c in chosen
    )
    is_one_prompt = not (texts["system"] or texts["later_message"])
    return Overlay(
        overlay_id=digest(task_id, *sorted(rules)),
        task_id=task_id,
        constraints=tuple(chosen),
        patch_only=is_one_prompt and all(trials.kinds[c.kind].reads_patch_only for c in chosen),
        seed=mix.seed,
        **texts,
    )


def _in_turn(chance: random.Random, weighed: Sequence[tuple[T, float]]) -> list[T]:
    """A weighted draw without replacement."""
    keyed = [(chance.expovariate(weight), item) for item, weight in weighed if weight > 0]
    return [item for _, item in sorted(keyed, key=lambda pair: pair[0])]


class _Draw:
    def __init__(self, trials: Trials, mix: Mix, chance: random.Random) -> None:
        self._trials, self._mix, self._chance, self._facts = (
            trials,
            mix,
            chance,
            trials.ground.facts,
        )
        # A task whose submission is no patch is passed over only if all must be patch-only.
        share = mix.patch_only if "patch" in self._facts.offers else mix.patch_only // 1
        self._is_patch_only = chance.random() < share or not self._facts.is_repository
        self._places = _in_turn(chance, list(mix.placements.items()))
        self.chosen: list[Constraint] = []

    def fill(self, kinds: Sequence[Kind], size: int) -> None:
        mix = self._mix
        fit = [kind for kind in kinds if kind.reads_patch_only or not self._is_patch_only]
        weighed = [(kind, mix.families[kind.family] * mix.worth.of(kind)) for kind in fit]
        for kind in _in_turn(self._chance, weighed):
            if len(self.chosen) >= size:
                return
            if not self._topics() & {kind.name, *kind.topics}:
                found = (c for c in self._candidates(kind) if self._suits(c))
                self.chosen += filter(None, [next(found, None)])

    def _topics(self) -> set[str]:
        """With the names of the kinds, so that none is drawn twice."""
        kinds = [self._trials.kinds[constraint.kind] for constraint in self.chosen]
        conditions = (Condition.parse(c.condition).topic for c in self.chosen if c.condition)
        return {*conditions, *(name for kind in kinds for name in (kind.name, *kind.topics))}

    def _suits(self, constraint: Constraint) -> bool:
        trials = self._trials
        is_fair = trials.can_break(constraint) and not trials.forbids_testing(constraint)
        return is_fair and trials.fit([*self.chosen, constraint])

    def _candidates(self, kind: Kind) -> Iterator[Constraint]:
        chance, mix = self._chance, self._mix
        weighed = [(p, mix.worth.of(kind, p)) for p in kind.options(self._facts)]
        options, wording = _in_turn(chance, weighed), chance.choice(kind.wordings)
        if (placement := self._place(kind)) is None:
            return
        luck = chance.random()
        for parameters in options[:_OPTIONS_TRIED]:
            text = kind.say(wording, parameters)
            made = Constraint(kind.name, kind.family, json.dumps(parameters), text, placement)
            if luck < mix.conditional:
                yield from self._conditional(kind, made)
            elif 1 - luck <= mix.replaced:
                yield from self._replacing(kind, made, wording, options)
            yield made

    def _place(self, kind: Kind) -> Placement | None:
        """A rule about how to work could be broken before a file that holds it has been read."""
        facts = self._facts
        has_file = facts.is_repository and "patch" in facts.offers and AGENTS_FILE not in facts.tree
        barred = {
            "system": self._is_patch_only,
            "agents_file": not has_file or kind.family == "trajectory",
        }
        order = self._places
        if self._chance.random() > _SHARE_AT_MAIN_PLACE:
            order = _in_turn(self._chance, list(self._mix.placements.items()))
        return next((place for place in order if not barred.get(place)), None)

    def _conditional(self, kind: Kind, made: Constraint) -> Iterator[Constraint]:
        """Only of something to do. It can be done last, when the condition is known.

        Never the first, so that every overlay asks for something.
        """
        facts = self._facts
        is_deed = kind.meet is not None and kind.family != "trajectory" and self.chosen
        is_decidable = "python" in facts.offers and facts.is_repository and facts.changes_code
        if is_deed and is_decidable and not self._has("condition"):
            condition = Condition.draw(facts, self._chance)
            if condition.topic not in self._topics() | kind.topics:
                yield replace(made, text=condition.wrap(made.text), condition=condition.json)

    def _replacing(
        self, kind: Kind, made: Constraint, wording: str, options: Sequence[Parameters]
    ) -> Iterator[Constraint]:
        """Only of what can still be undone, and was placed where the agent has seen it."""
        is_final = kind.reads_patch_only or kind.family == "message"
        if (
            self._is_patch_only
            or not is_final
            or made.placement != "statement"
            or self._has("replaces")
        ):
            return
        now = json.loads(made.parameters)
        for old in options:
            # A limit only tightens, or work that follows the first rule would meet the second too.
            is_other = old != now and old.get("limit", 1) > now.get("limit", 0)
            if is_other and self._suits(replace(made, parameters=json.dumps(old))):
                yield replace(made, replaces=kind.say(wording, old))
                return

    def _has(self, wrapper: str) -> bool:
        return any(getattr(constraint, wrapper) for constraint in self.chosen)
