"""Public files as published, against a plain reading of their bytes."""

import csv
import re
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from xml.etree import ElementTree

import pytest

from rootzone.errors import RootzoneError
from rootzone.read import Reading, read_log

# Files are listed while tests are collected, before there is a `real_data`.
DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
pytestmark = pytest.mark.usefixtures("real_data")


def files(pattern):
    return pytest.mark.parametrize("path", sorted(DATA.glob(pattern)), ids=lambda path: "/".join(path.parts[-2:]))


def number(cell):
    return None if cell.strip() in ("NaN", "nan", "NA", "") else float(cell)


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
    midnight = "T00:00-07:00" if path.name.startswith("kendall") else ""
    assert log.time.to_list() == [datetime.fromisoformat(stamp + midnight) for stamp in stamps]
    assert log.values.to_dict(as_series=False) == numeric


def rows_of(path, delimiter=","):
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return [row for row in csv.reader(lines, delimiter=delimiter) if row]


def numbers_in(rows):
    return [tuple(map(number, row)) for row in rows]


@files("loggers/CR*.dat")
def test_toa5(path):
    _, names, _, _, *rows = rows_of(path)
    log = read_log(path)
    assert log.time.to_list() == [datetime.fromisoformat(row[0]) for row in rows]
    assert log.values.columns == names[1:]
    assert log.values.rows() == numbers_in(row[1:] for row in rows)
    assert [log.units[name] for name in names[2:]] == ["m^3/m^3", "dimensionless", "degC", "dS/m"] * 9
    assert [log.depths[name] for name in names[2::4]] == [f"{cm} cm" for cm in (5, 10, 20, 30, 40, 50, 60, 75, 100)]


@files("loggers/CMSM1*.csv")
def test_hobo(path):
    rows = rows_of(path)[2:]
    log = read_log(path)
    assert log.time.to_list() == [datetime.strptime(f"{row[1]}-0700", "%m/%d/%y %I:%M:%S %p%z") for row in rows]
    assert log.values.rows() == numbers_in(row[2:] for row in rows)
    assert list(log.depths.values()) == ["1 m", "30 cm", "10 cm"]


@files("loggers/z6-*.csv")
def test_zentra_csv(path):
    rows = rows_of(path)[3:]
    log = read_log(path)
    assert log.time.to_list() == [datetime.strptime(row[0], "%m/%d/%Y %I:%M:%S %p") for row in rows]
    assert log.values.rows() == numbers_in(row[1:] for row in rows)
    assert list(log.units.values()) == ["m^3/m^3", "degC", "m^3/m^3", "degC", "%", "mV", "kPa", "degC"]


@files("loggers/06-*.xlsx")
def test_zentra_workbook(path):
    with zipfile.ZipFile(path) as book:
        sheet = ElementTree.fromstring(book.read("xl/worksheets/sheet1.xml"))
    rows = [[cell.findtext("{*}v") or "" for cell in row] for row in sheet.findall(".//{*}row")[3:]]
    start = datetime(1899, 12, 30, 7, tzinfo=UTC)
    log = read_log(path)
    assert len(rows) == 679
    assert log.time.to_list() == [start + timedelta(seconds=round(float(row[0]) * 86400)) for row in rows]
    assert log.values.rows() == numbers_in(row[1:] for row in rows)


@files("loggers/data_*.csv")
def test_tomst(path):
    rows = rows_of(path, ";")
    log = read_log(path)
    assert log.time.to_list() == [datetime.strptime(f"{row[1]}Z", "%Y.%m.%d %H:%M%z") for row in rows]
    assert log.values.rows() == numbers_in(row[3:] for row in rows)


@files("loggers/Graph*.csv")
def test_priva(path):
    names, _, _, *rows = rows_of(path, ";")
    log = read_log(path)
    assert log.time.to_list() == [datetime.strptime(row[0], "%d-%m-%Y %H:%M:%S") for row in rows]
    assert log.values.columns == names[1:]
    assert log.values.rows() == numbers_in(row[1:] for row in rows)
    assert (log.units["radiation sum"], log.units["used PAR"]) == ("J/cm^2", "umol/s/m^2")


@files("loggers/davis*.txt")
def test_davis(path):
    rows = [line.split() for line in path.read_text().splitlines()[3:]]
    points = ["N", "NNE", "NE", "ENE", "E", "ESE", "SE", "SSE", "S", "SSW", "SW", "WSW", "W", "WNW", "NW", "NNW"]
    words = {point: str(index * 360 / 16) for index, point in enumerate(points)} | {"---": "", "------": ""}
    log = read_log(path)
    assert log.time.to_list() == [datetime.strptime(f"{row[0]} {row[1]}m", "%d/%m/%y %I:%M%p") for row in rows]
    assert log.values.rows() == numbers_in([words.get(cell, cell) for cell in row[2:]] for row in rows)
    assert log.values.columns[11:16] == ["Heat Index", "THW Index", "Bar", "Rain", "Rain Rate"]


@files("loggers/thingspeak*.csv")
def test_thingspeak(path):
    rows = rows_of(path)[1:]
    log = read_log(path)
    assert log.time.to_list() == [datetime.fromisoformat(row[0]) for row in rows]
    assert log.values.drop("entry_id").rows() == numbers_in(row[2:] for row in rows)


@files("loggers/influx*.csv")
def test_influxdb(path):
    rows = rows_of(path)[4:]
    log = read_log(path)
    assert log.time.to_list() == [datetime.fromisoformat(row[5]) for row in rows]
    assert log.values.rows() == [(*map(number, row[1:4]), row[4]) for row in rows]


@files("loggers/*.stm")
def test_ismn(path):
    rows = [line.split() for line in path.read_text().splitlines()[1:]]
    log = read_log(path)
    assert log.time.to_list() == [datetime.strptime(f"{row[0]} {row[1]}Z", "%Y/%m/%d %H:%M%z") for row in rows]
    assert log.values.rows() == [(float(row[2]), row[3], row[4] if row[4:] else None) for row in rows]
    assert log.depths == {"soil_moisture_5cm": "5 cm"}


@files("loggers/rootwater*.csv")
def test_rootwater(path):
    (_, stamps), *channels = columns_of(path).items()
    log = read_log(path)
    assert log.time.to_list() == list(map(datetime.fromisoformat, stamps))
    assert log.values.to_dict(as_series=False) == {name: list(map(number, cells)) for name, cells in channels}
