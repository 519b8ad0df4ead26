import time
from datetime import date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from postbox.errors import UsageError
from postbox.model.times import (
    DAY,
    HOUR,
    MINUTE,
    backoff_ms,
    clock_time,
    due_ms,
    duration_ms,
    iso,
    lease_ms,
    moment_ms,
    read_time,
    span,
)

quick = settings(derandomize=True, deadline=None, database=None, max_examples=60)
NINE = 1_896_080_400_000  # 2030-01-31T09:00Z


@pytest.fixture
def two_hours_east():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "EET-2")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("value", "ms"),
    [
        *(("250ms", 250), ("90s", 90_000), ("30m", 30 * MINUTE), ("1.5h", 90 * MINUTE)),
        *((" 2 D ", 2 * DAY), ("0s", 0), (2, 2000), (0.25, 250), (timedelta(hours=1), HOUR)),
    ],
)
def test_a_duration_is_spelled_counted_in_seconds_or_a_timedelta(value, ms):
    assert duration_ms(value) == ms


@pytest.mark.parametrize(
    "value",
    [
        *("", "m", ".s", "30", "-1s", "1e3s", "1h30m", "5 mins", "٣s", "36501d", "9" * 400 + "s"),
        *(-1, True, float("nan"), float("inf"), timedelta(seconds=-1)),
    ],
)
def test_anything_else_is_refused_with_an_example(value):
    with pytest.raises(UsageError, match="such as 30m"):
        duration_ms(value)


def test_a_lease_cannot_be_zero_long():
    assert lease_ms("1ms") == 1
    with pytest.raises(UsageError, match="zero"):
        lease_ms("0.1ms")


@pytest.mark.parametrize(
    ("text", "ms"),
    [
        ("2030-01-31T09:00:00.000Z", NINE),
        ("2030-01-31t09:00:01,2349z", NINE + 1234),
        ("2030/1/31 9:00 UTC", NINE),
        ("2030-01-31T14:30+05:30", NINE),
        ("2030-01-31T01:00-0800", NINE),
        ("2030-01-31T11:00", NINE),
        ("2030-01-31", NINE - 11 * HOUR),
    ],
)
def test_a_time_is_read_in_its_zone_or_else_the_local_one(two_hours_east, text, ms):
    assert read_time(text) == moment_ms(text, 0) == ms


@pytest.mark.parametrize(
    "text",
    [
        *("", "soon", "31/01/2030", "2030-02-30", "2030-01-31T25:00", "0001-01-01", "1960-01-01"),
        *("2030-01-31T09:00+24:00", "2030-01-31T09:00+01:75", "9999-12-31T23:59-01:00"),
    ],
)
def test_an_impossible_or_ambiguous_time_is_never_guessed(text):
    assert read_time(text) is None
    with pytest.raises(UsageError, match="year first"):
        moment_ms(text, NINE)


@pytest.mark.parametrize(
    "value", ["1h", 3600, timedelta(hours=1), datetime(2030, 1, 31, 10, tzinfo=timezone.utc)]
)
def test_a_moment_is_a_duration_from_now_or_a_datetime(value):
    assert moment_ms(value, NINE) == NINE + HOUR


@pytest.mark.parametrize("value", [datetime.min, datetime(1960, 1, 1)])
def test_a_datetime_that_could_not_be_read_back_is_refused(value):
    with pytest.raises(UsageError, match="not a time"):
        moment_ms(value, NINE)


@quick
@given(st.integers(0, 253_402_300_799_999))
def test_a_written_time_reads_back_to_the_millisecond(ms):
    assert read_time(iso(ms)) == ms


def test_a_time_is_written_as_the_node_tool_writes_it(two_hours_east):
    assert iso(NINE + 7) == "2030-01-31T09:00:00.007Z"


def test_a_clock_time_is_local_and_names_any_day_but_today(two_hours_east):
    assert clock_time(NINE, NINE + HOUR) == "11:00"
    assert clock_time(NINE + 13 * HOUR, NINE) == "2030-02-01 00:00"


def test_a_span_is_one_rough_unit():
    lengths = (-5, 59_999, MINUTE, 119 * MINUTE, 2 * HOUR, 47 * HOUR, 2 * DAY)
    assert [span(ms) for ms in lengths] == ["0s", "59s", "1m", "119m", "2h", "47h", "2d"]


def test_a_backoff_doubles_up_to_its_limit_and_never_shrinks():
    assert [backoff_ms(30, doublings, 100) for doublings in (0, 1, 2, 10**12)] == [30, 60, 100, 100]
    assert backoff_ms(500, 3, 100) == 500


@pytest.mark.parametrize(
    ("typed", "zone", "due"),
    [
        ("2030-01-31", None, "2030-01-31T21:59:59.999Z"),
        (date(2030, 1, 31), None, "2030-01-31T21:59:59.999Z"),
        ("2030-01-31", "Asia/Tokyo", "2030-01-31T14:59:59.999Z"),
        ("2030-01-31T00:00", "Asia/Tokyo", "2030-01-30T15:00:00.000Z"),
        ("2030-01-31T09:00Z", "Asia/Tokyo", "2030-01-31T09:00:00.000Z"),
        ("1h", "Asia/Tokyo", "2030-01-31T10:00:00.000Z"),
        # That day's last hour came twice.
        ("2018-02-17", "America/Sao_Paulo", "2018-02-18T02:59:59.999Z"),
    ],
)
def test_a_due_time_is_read_in_the_given_zone_and_a_date_lasts_all_day(
    two_hours_east, typed, zone, due
):
    assert iso(due_ms(typed, NINE, zone and ZoneInfo(zone))) == due


def test_a_start_date_begins_at_midnight_in_the_given_zone():
    assert iso(moment_ms("2030-01-31", NINE, ZoneInfo("Asia/Tokyo"))) == "2030-01-30T15:00:00.000Z"
