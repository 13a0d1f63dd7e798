"""Public files as published, against a plain reading of their bytes."""

import csv
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from rootzone.errors import RootzoneError
from rootzone.read import Reading, read_log

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the public data sets are not in ../shared/data")


def files(pattern):
    return pytest.mark.parametrize("path", sorted(DATA.glob(pattern)), ids=lambda path: "/".join(path.parts[-2:]))


def number(cell):
    return None if cell.strip() in ("NaN", "NA", "") else float(cell)


def columns_of(path):
    names, *rows = csv.reader(line for line in path.read_text().splitlines() if line and not line.startswith("#"))
    return dict(zip((name.strip() for name in names), zip(*rows, strict=True), strict=True))


@files("tomato/*/*.csv")
def test_tomato(path):
    (_, stamps), *channels = columns_of(path).items()
    if path.name == "ClimateExtract.csv":
        times = [
            (datetime.fromisoformat(stamp) + timedelta(seconds=1)).replace(second=0, microsecond=0) for stamp in stamps
        ]
    else:
        times = [datetime(1899, 12, 30) + timedelta(minutes=round(float(stamp) * 1440)) for stamp in stamps]
    log = read_log(path)
    assert log.time.to_list() == times
    assert log.values.to_dict(as_series=False) == {name: list(map(number, cells)) for name, cells in channels}


def test_tomato_clock_has_no_spring_gap():
    path = DATA / "tomato" / "Weather" / "Weather.csv"
    with pytest.raises(RootzoneError, match=r'rows 29978 to 29989: 2020-03-29 02:00 .* timezone = "\+01:00"'):
        read_log(path, Reading(timezone="Europe/Amsterdam"))
    time = read_log(path, Reading(time="time", timezone="+01:00")).time
    assert time[0] == datetime(2019, 12, 15, 23, tzinfo=UTC)
    assert time.diff().drop_nulls().unique().to_list() == [timedelta(minutes=5)]


@files("uscrn/CRN*.txt")
def test_uscrn(path):
    names = (DATA / "uscrn" / "headers.txt").read_text().splitlines()[1].split()
    rows = [dict(zip(names, re.split(r"[\s,]+", line.strip()), strict=True)) for line in path.read_text().splitlines()]
    log = read_log(path)
    assert log.time.to_list() == [
        datetime.strptime(f"{row['UTC_DATE']}{row['UTC_TIME']}Z", "%Y%m%d%H%M%z") for row in rows
    ]
    assert len(log.units) == 22
    for name in log.units:
        good = [float(row[name]) > -99 and row.get(f"{name}_FLAG", "0") == "0" for row in rows]
        assert log.values[name].to_list() == [
            float(row[name]) if ok else None for row, ok in zip(rows, good, strict=True)
        ]


@files("grassland/*.csv")
def test_grassland(path):
    (_, stamps), *channels = columns_of(path).items()
    numeric = {name: list(map(number, cells)) for name, cells in channels if name not in ("Dates", "midday_filename")}
    log = read_log(path, columns=numeric)
    assert log.time.to_list() == list(map(datetime.fromisoformat, stamps))
    assert log.values.to_dict(as_series=False) == numeric
