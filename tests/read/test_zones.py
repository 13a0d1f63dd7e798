from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rootzone.errors import RootzoneError
from rootzone.read import Reading, read_log, zone

AMSTERDAM = "Europe/Amsterdam"


def read(stamps, sites=None, timezone=AMSTERDAM, **stated):
    frame = pl.DataFrame({"time": stamps, "site": sites or ["a"] * len(stamps), "x": range(len(stamps))})
    return read_log(frame, Reading(timezone=timezone, site="site", **stated))


def autumn(*clocks):
    return [f"2025-10-26 {clock}" for clock in clocks]


def utc_clocks(log):
    return [f"{stamp:%H:%M}" for stamp in log.time]


@pytest.mark.parametrize(
    ("name", "hours"),
    [("+01:00", 1), ("UTC+1", 1), ("GMT-07:00", -7), ("+0530", 5.5), ("utc", 0), ("europe/amsterdam", 2)],
)
def test_zone_settings(name, hours):
    assert zone(name).utcoffset(datetime(2025, 7, 1)) == timedelta(hours=hours)


@pytest.mark.parametrize("name", ["Amsterdam", "Europe/Amsterdm"])
def test_a_near_miss_gets_a_suggestion(name):
    with pytest.raises(RootzoneError, match="Did you mean 'Europe/Amsterdam'"):
        zone(name)


@pytest.mark.parametrize("name", ["", "+25:00", "Europe", "../x", "summer"])
def test_what_is_no_zone(name):
    with pytest.raises(RootzoneError, match="`timezone` cannot be"):
        zone(name)


def test_spring():
    assert utc_clocks(read(["2025-03-30 01:30", "2025-03-30 03:00"])) == ["00:30", "01:00"]


def test_a_logger_that_ignores_summer_time():
    stamps = [f"2025-03-30 {clock}" for clock in ("01:30", "02:00", "02:30", "03:00")]
    with pytest.raises(RootzoneError, match=r'rows 2 to 3: 2025-03-30 02:00 does not exist .* timezone = "\+01:00"'):
        read(stamps)
    assert utc_clocks(read(stamps, timezone="+01:00")) == ["00:30", "01:00", "01:30", "02:00"]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("01:30 02:00 02:30 02:00 02:30 03:00", "23:30 00:00 00:30 01:00 01:30 02:00"),
        ("01:00 02:00 02:00 03:00", "23:00 00:00 01:00 02:00"),
        ("03:00 02:30 02:00 02:30 02:00 01:30", "02:00 01:30 01:00 00:30 00:00 23:30"),
        ("01:00 01:30 02:00 02:30", "23:00 23:30 00:00 00:30"),
        ("02:00 02:30 03:00 03:30", "01:00 01:30 02:00 02:30"),
        ("01:30 02:00 02:00 02:30 02:00 03:00", "23:30 00:00 00:00 00:30 01:00 02:00"),
    ],
    ids=["repeated", "hourly", "newest first", "ends in it", "starts in it", "a duplicate and a gap"],
)
def test_autumn(written, expected):
    assert utc_clocks(read(autumn(*written.split()))) == expected.split()


def test_an_autumn_hour_written_once_needs_a_setting():
    stamps = autumn("01:00", "01:30", "02:00", "02:30", "03:00", "03:30")
    with pytest.raises(RootzoneError, match=r"rows 3 to 4: 2025-10-26 02:00 came twice .* repeated_hour"):
        read(stamps)
    assert utc_clocks(read(stamps, repeated_hour="first"))[2:4] == ["00:00", "00:30"]
    assert utc_clocks(read(stamps, repeated_hour="second"))[2:4] == ["01:00", "01:30"]
    dropped = read(stamps, repeated_hour="drop")
    assert dropped.values["x"].to_list() == [0, 1, 4, 5]
    assert dropped.counts == {"rows in the repeated autumn hour": 2}


@pytest.mark.parametrize("minutes", [1, 5, 7, 15, 45, 60, 120])
@pytest.mark.parametrize("direction", [1, -1])
def test_an_hour_written_once_is_never_guessed(minutes, direction):
    stamps = [datetime(2025, 10, 26, 2) + timedelta(minutes=minutes * n) for n in range(-90, 90)]
    with pytest.raises(RootzoneError, match=r"rows? \d+.* came twice"):
        read(stamps[::direction])


def test_swapped_rows_are_not_taken_for_the_clock_change():
    written = "01:30 01:40 01:50 02:00 02:20 02:10 02:30 02:40 02:50 03:00 03:10"
    with pytest.raises(RootzoneError, match=r"rows 4 to 9: .* came twice"):
        read(autumn(*written.split()))


def test_rows_sorted_by_local_time_cannot_be_placed():
    with pytest.raises(RootzoneError, match="came twice"):
        read(autumn("01:30", "02:00", "02:00", "02:30", "02:30", "03:00"))


def test_two_overlapping_downloads():
    once = autumn("00:30", "01:00", "01:30", "02:00", "02:30", "02:00", "02:30", "03:00", "03:30", "04:00")
    clocks = utc_clocks(read(once + once))
    assert clocks[3:7] == clocks[13:17] == ["00:00", "00:30", "01:00", "01:30"]


def test_a_date_starts_when_its_day_does():
    assert utc_clocks(read(["2024-09-07", "2024-09-08", "2024-09-09"], timezone="America/Santiago")) == [
        "04:00",
        "04:00",
        "03:00",
    ]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    change=st.sampled_from(
        [
            (AMSTERDAM, datetime(2025, 3, 30, 1, tzinfo=UTC)),
            (AMSTERDAM, datetime(2025, 10, 26, 1, tzinfo=UTC)),
            ("America/Denver", datetime(2024, 11, 3, 8, tzinfo=UTC)),
            ("Australia/Lord_Howe", datetime(2025, 4, 5, 15, tzinfo=UTC)),
        ]
    ),
    minutes=st.sampled_from([5, 7, 20, 30, 45, 60, 120]),
    phase=st.integers(0, 59),
    interleaved=st.booleans(),
    newest_first=st.booleans(),
)
def test_regular_logs_keep_every_instant(change, minutes, phase, interleaved, newest_first):
    name, moment = change
    instants = [moment + timedelta(minutes=phase + minutes * n) for n in range(-30, 30)]
    rows = [(site, instant) for site in "abc" for instant in instants]
    rows.sort(key=lambda row: row[1] if interleaved else row, reverse=newest_first)
    local = [instant.astimezone(ZoneInfo(name)).replace(tzinfo=None) for _, instant in rows]
    assert read(local, [site for site, _ in rows], name).time.to_list() == [instant for _, instant in rows]
