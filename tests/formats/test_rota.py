from datetime import date

import pytest

from carelens.core.errors import InputError
from carelens.formats import rota
from carelens.formats.dates import DateOrder, get_customary_order, read_dates
from carelens.formats.table import Table


@pytest.mark.parametrize(
    ("start", "end", "minutes"),
    [
        ("0830", "915", 45),
        ("12:30", "1:15 pm", 45),
        ("18:00", "7:00", 780),
        ("8:00 am", "7:00 am", 1380),
        ("07:00", "9pm", 840),
        ("23:30", "0:15", 45),
    ],
)
def test_an_end_gives_the_duration(start, end, minutes):
    assert rota.parse_end_minutes(start, end) == minutes


@pytest.mark.parametrize(
    ("start", "end"),
    [("12:30", "1:15"), ("11:00", "01:00"), ("6:00", "6:45 pm"), ("6:00 pm", "6:45")],
)
def test_a_missing_am_or_pm_never_adds_twelve_hours(start, end):
    with pytest.raises(InputError, match="could be am or pm"):
        rota.parse_end_minutes(start, end)


def test_a_small_hour_needs_a_24_hour_file():
    assert rota.parse_start("2:00", is_24_hour_file=True).hour == 2
    with pytest.raises(InputError, match="write 14:00"):
        rota.parse_start("2:00", is_24_hour_file=False)


@pytest.mark.parametrize(
    "text", ["90", "90 mins", "1:30", "01:30:00", "1,5 hours", "1h 30m"]
)
def test_durations(text):
    assert rota.parse_minutes(text, "duration", min_bare_number=13) == 90


def test_a_small_bare_duration_may_be_hours():
    with pytest.raises(InputError, match="hours or minutes"):
        rota.parse_minutes("1.5", "duration", min_bare_number=13)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Mon-Wed-Fri", "MO WE FR"),
        ("Mon to Wed", "MO TU WE"),
        ("Sat – Mon", "SA SU MO"),
        ("Every Tue. & Thu.", "TU TH"),
        ("Mon-Tue, Fri", "MO TU FR"),
    ],
)
def test_weekdays(text, expected):
    assert rota.parse_repeat(text, date(2026, 3, 2)) == expected.split()


@pytest.mark.parametrize("order", DateOrder)
def test_dates_with_a_fixed_order_ignore_the_organisations(order):
    cells = [
        "Wednesday, March 4, 2026",
        "4th March 2026",
        "Wed 4 Mar 26",
        "Mar. 4 2026",
        "04.03.2026",
        "2026-03-04",
        "4-Mar-26",
    ]

    days = read_dates(Table.from_columns({"date": cells}), "date", order).dt.date()

    assert set(days) == {date(2026, 3, 4)}


def test_a_zone_gives_a_date_order_only_where_its_country_has_one():
    zones = ["Europe/London", "America/Chicago", "America/Toronto", "UTC"]

    assert list(map(get_customary_order, zones)) == [
        "day_first",
        "month_first",
        None,
        None,
    ]
