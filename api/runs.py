"""Keeps refreshes from overlapping, and keeps the `runs` view and the webhook told of them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from ..warehouse.errors import Fault
from ..warehouse.layout import locked
from ..warehouse.records import RunEvent
from .context import Context
from .webhook import notify

_KILLED = "Its process ended without a word, as when it is killed or the machine restarts."


@contextmanager
def sole_refresh(context: Context) -> Iterator[bool]:
    """Yields whether this is the only one. The lock dies with its process."""
    context.store.create()
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(context.layout.root / ".refresh.lock", wait=False))
        except BlockingIOError:
            is_sole = False
        else:
            is_sole = True
            _close_abandoned(context)
        yield is_sole


def busy(context: Context) -> Fault:
    return Fault(
        f"Another refresh of {context.layout.root} is under way. Wait for it to end, then run "
        "this one again. The `runs` view says when it began."
    )


def record(context: Context, event: RunEvent) -> None:
    """Without the writer's lock, since a run that never got it has a row too."""
    try:
        if context.layout.exists():
            context.store.append_beside([event])
    finally:  # a full disk is when the webhook matters most
        notify(context.settings.refresh, context.layout.root, event)


def _close_abandoned(context: Context) -> None:
    for event in {event.run_id: event for event in context.store.read(RunEvent)}.values():
        if event.state == "running":
            ended = replace(event, sequence=event.sequence + 1, state="interrupted")
            record(context, replace(ended, problems=(_KILLED,)))
