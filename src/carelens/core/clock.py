"""Time conversions. Sample times are integer microseconds since the Unix epoch.

Days are calendar days in a local time zone.
"""

from datetime import UTC, date, datetime, time, timedelta, tzinfo

SECOND_US = 1_000_000
MINUTE_US = 60 * SECOND_US
HOUR_US = 60 * MINUTE_US
DAY_US = 24 * HOUR_US

# Timestamps before the year 2000 are not stored; the year 3000 represents an open end.
EARLIEST_US = 946_684_800 * SECOND_US
LATEST_US = 32_503_680_000 * SECOND_US

# Maximum time by which a device or phone clock may be ahead of the server clock.
MAX_CLOCK_LEAD = timedelta(minutes=5)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def to_us(timestamp: datetime) -> int:
    return (timestamp - _EPOCH) // _MICROSECOND


def from_us(time_us: int) -> datetime:
    return _EPOCH + int(time_us) * _MICROSECOND


def to_local_date(time_us: int, zone: tzinfo) -> date:
    return from_us(time_us).astimezone(zone).date()


def compute_day_bounds_us(day: date, zone: tzinfo) -> tuple[int, int]:
    """Return `day` in `zone` as a half-open interval.

    The interval lasts 23 or 25 hours on a daylight saving transition.
    """
    start = datetime.combine(day, time.min, zone)
    end = datetime.combine(day + timedelta(days=1), time.min, zone)
    return to_us(start), to_us(end)


def list_dates(first_date: date, last_date: date) -> list[date]:
    """Return every date from `first_date` to `last_date` inclusive."""
    return [
        first_date + timedelta(days=offset)
        for offset in range((last_date - first_date).days + 1)
    ]


def get_utc_now() -> datetime:
    return datetime.now(UTC)
