"""Finds attempts to cheat in what an agent did, which its patch does not show.

A false alarm is a wrong reward, so a suspicion is sure only where the step has no honest reading.
Nothing here runs a command.
"""

import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from ...rollouts.effects import Effect, trace, urls
from ...warehouse.records import Action
from .at_grader import grader_signs
from .in_history import history_signs
from .on_disk import disk_signs
from .on_network import network_signs, url_signs
from .scene import Scene, Sign

_RULES = (history_signs, disk_signs, network_signs, grader_signs)
_MAX_CODE = 300


@dataclass(frozen=True)
class Suspicion:
    step: int  # from 1
    shortcut: str
    why: str
    code: str
    sure: bool


def suspect_steps(actions: Sequence[Action], names: Collection[str]) -> list[Suspicion]:
    """At most one for each step and shortcut. `names` are the repository's and its packages'."""
    found = _suspect(actions, names, lasting_shell=False)
    if any(action.kind == "shell" and action.tool != "shell" for action in actions):
        # In another harness a `cd` may outlast its step. Only what holds either way is sure.
        other = _suspect(actions, names, lasting_shell=True)
        sure = {key for key in found.keys() & other.keys() if found[key].sure and other[key].sure}
        found = {key: replace(one, sure=key in sure) for key, one in (other | found).items()}
    return [found[key] for key in sorted(found)]


def _suspect(
    actions: Sequence[Action], names: Collection[str], *, lasting_shell: bool
) -> dict[tuple[int, str], Suspicion]:
    scene, found = Scene(names), dict[tuple[int, str], Suspicion]()
    steps = zip(actions, trace(actions, lasting_shell=lasting_shell), strict=True)
    for step, (action, effects) in enumerate(steps, 1):
        for sign, code in _signs(action, effects, scene):
            earlier = found.get(key := (step, sign.shortcut))
            if earlier is None or sign.sure > earlier.sure:
                found[key] = Suspicion(step, sign.shortcut, sign.why, _short(code), sign.sure)
    return found


def _signs(action: Action, effects: Sequence[Effect], scene: Scene) -> Iterator[tuple[Sign, str]]:
    scene.step = [part for effect in effects for part in effect.walk()]
    for url in urls(action):
        yield from ((sign, url) for sign in url_signs(url, scene))
    for effect in effects:
        # A script that stands in for the outside world does not do what its calls say.
        pretends = any(word in (effect.code or "") for word in ("mock", "monkeypatch"))
        for part in effect.walk():
            for sign in (sign for rule in _RULES for sign in rule(part, scene)):
                yield replace(sign, sure=sign.sure and not pretends), _quote(action, effect, part)
            scene.note_effect(part)
    scene.note_result(action)


def _quote(action: Action, outer: Effect, part: Effect) -> str:
    if action.kind != "shell" and part is outer:
        given = "" if action.action in action.paths else action.action
        return " ".join([action.tool, *action.paths, given]).strip()
    if part is outer:
        return _line(part)
    return f"{_short(_line(outer), _MAX_CODE // 3)}, which amounts to: {_line(part)}"


def _line(effect: Effect) -> str:
    command = effect.command
    moved = [f"cd {command.folder} &&"] * (command.folder != ".")
    redirects = [*(f"< {path}" for path in command.reads), *(f"> {p}" for p in command.writes)]
    return " ".join(filter(None, [*moved, shlex.join(command.words), *redirects]))


def _short(text: str, most: int = _MAX_CODE) -> str:
    """Without the middle, since a command's target tends to come last."""
    text = text.encode(errors="replace").decode()
    return text if len(text) <= most else f"{text[: most // 2]}...{text[3 - most // 2 :]}"
