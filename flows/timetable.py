"""Reads when a refresh is to run."""

import asyncio
import re
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from zoneinfo import available_timezones

from prefect.schedules import Schedule
from prefect.server.schemas.schedules import CronSchedule

from ..warehouse.errors import BadInput

_UNITS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_SHORTEST, _LONGEST = 10, 366 * 86_400
_SLUG = "taskmill"  # so that deploying again replaces the schedule


def read_schedule(cron: str | None, interval: str | None, timezone: str) -> Schedule:
    if (cron is None) == (interval is None):
        raise BadInput('Give either --cron, as in --cron "0 2 * * *", or --interval, as in 6h.')
    zone = _zone(timezone)
    if interval is not None:
        start = datetime.now(UTC)
        return Schedule(
            _duration(interval), timezone=zone, anchor_date=start, active=True, slug=_SLUG
        )
    try:
        schedule = Schedule(
            cron=" ".join(str(cron).split()), timezone=zone, active=True, slug=_SLUG
        )
        next_time(schedule)
    except (ValueError, IndexError):
        raise BadInput(
            f"{cron!r} is not a cron expression that ever comes due. It has five fields: minute, "
            'hour, day, month and weekday. "0 2 * * *" is 02:00 every day; keep the quotes.'
        ) from None
    return schedule


def next_time(schedule: Schedule) -> datetime:
    """As Prefect's scheduler will work it out."""
    if schedule.interval:
        return schedule.anchor_date + schedule.interval
    cron = CronSchedule(cron=str(schedule.cron), timezone=schedule.timezone)
    return asyncio.run(cron.get_dates(n=1))[0]


def _zone(name: str) -> str:
    zones = {zone.lower(): zone for zone in available_timezones() - {"localtime"}}
    if (wanted := name.strip().lower().replace(" ", "_")) in zones:
        return zones[wanted]
    cities = {key.rpartition("/")[2]: zone for key, zone in sorted(zones.items())} | zones
    near = get_close_matches(wanted, cities, 1)
    hint = f"Did you mean {cities[near[0]]!r}?" if near else "Give one such as Europe/Berlin."
    raise BadInput(f"Unknown time zone {name!r}. {hint}")


def _duration(text: str) -> timedelta:
    plain = "".join(text.lower().split())
    if not re.fullmatch(r"(\d+(\.\d+)?[dhms])+", plain):
        raise BadInput(f"{text!r} is not an interval. Give a number and a unit: 30m, 6h or 1d12h.")
    seconds = sum(float(n) * _UNITS[unit] for n, unit in re.findall(r"([\d.]+)([dhms])", plain))
    if not _SHORTEST <= seconds <= _LONGEST:
        raise BadInput(f"The interval must be from {_SHORTEST} seconds to a year, not {text}.")
    return timedelta(seconds=seconds)
