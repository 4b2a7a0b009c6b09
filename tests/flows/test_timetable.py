from datetime import timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from taskmill.api import BadInput

pytestmark = pytest.mark.system  # importing Prefect takes seconds


def read(cron=None, interval=None, zone="UTC"):
    from taskmill.flows.timetable import read_schedule

    return read_schedule(cron, interval, zone)


def test_a_cron_expression_is_due_by_the_clock_of_its_zone(index):
    from taskmill.flows.timetable import next_time

    due = next_time(read(" 30  2 * * * ", zone="asia/kolkata"))
    assert f"{due.astimezone(ZoneInfo('UTC')):%H:%M}" == "21:00"


@pytest.mark.parametrize(("text", "hours"), [("6h", 6), ("90 M", 1.5), ("1d12h", 36), ("0.5d", 12)])
def test_an_interval_has_units(index, text, hours):
    assert read(interval=text).interval == timedelta(hours=hours)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "Give either"),
        ({"cron": "0 2 * * *", "interval": "1h"}, "Give either"),
        ({"cron": "0 2 * *"}, "five fields"),
        ({"cron": ""}, "five fields"),
        ({"cron": "0 25 * * *"}, "five fields"),
        ({"cron": "0 0 30 2 *"}, "ever comes due"),
        ({"interval": "3600"}, "a number and a unit"),
        ({"interval": "0h"}, "from 10 seconds"),
        ({"interval": "1h", "zone": "Berlin"}, "Did you mean 'Europe/Berlin'"),
        ({"interval": "1h", "zone": "../etc"}, "Unknown time zone"),
    ],
)
def test_a_wrong_timetable_is_explained(index, given, message):
    with pytest.raises(BadInput, match=message):
        read(**given)


def test_two_workspaces_of_one_name_have_deployments_of_their_own(index):
    from taskmill.flows.deployments import deployment_name

    first, second = (deployment_name(Path(top, "my pool%.py"), None) for top in ("/a", "/b"))
    assert first != second
    assert first.startswith("my-pool-py-")
    with pytest.raises(BadInput, match="letters, digits"):
        deployment_name(Path("/a"), "a/b")
