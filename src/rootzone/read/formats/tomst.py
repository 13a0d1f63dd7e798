"""TOMST's TMS loggers, as Lolly saves them: nine columns with no header, and stamps in UTC."""

import re

from rootzone.read.cells import Cells
from rootzone.read.columns import Column
from rootzone.read.header import Header, top_rows
from rootzone.read.headings import names_a_time
from rootzone.read.reading import Reading
from rootzone.read.stamps import looks_like_date

LOOKS = "a TOMST file, whose rows have an index, a date and seven numbers, and no header"
_NUMBERS = re.compile(r"-?\d{1,2}(?:;-?\d+(?:[.,]\d+)?){3}(?:;\d+){3};*")
_NO_SENSOR = -200.0


def recognise(cells: Cells) -> bool:
    return _first_row(cells) is not None


def header(cells: Cells, reading: Reading) -> Header:
    start = _first_row(cells) or 0
    # A thermologger or dendrometer has only the first thermometer, which is then not in the soil.
    in_soil = float(cells.head[start][4].replace(",", ".")) != _NO_SENSOR
    meanings = ["substrate_temperature", None, "air_temperature"] if in_soil else [None] * 3
    columns = [
        Column("index", is_channel=False),
        Column("time"),
        Column("zone", is_channel=False),  # of the computer that fetched the data, in quarter hours
        *(
            Column(f"T{number}", unit="degC", quantity=quantity, missing=(_NO_SENSOR,))
            for number, quantity in enumerate(meanings, 1)
        ),
        # Neither a unit nor a quantity: counts become water content only through a calibration for the soil.
        Column("moisture_count" if in_soil else "raw_count"),
        Column("shake"),
        Column("error_flag"),
    ]
    commas = any("," in cell for row in cells.head[start:] for cell in row[3:6])
    serial = re.search(r"data_(\d{8})_[^/\\]*$", cells.name)
    return Header(columns, start, ("time",), "UTC", serial[1] if serial else None, "," if commas else ".")


def _first_row(cells: Cells) -> int | None:
    for number, row in top_rows(cells):
        if len(row) < 9:
            continue
        if row[0].isdecimal() and _NUMBERS.fullmatch(";".join(row[2:])) and looks_like_date(row[1]):
            return number
        # Rows like these below a header are a plain table.
        if sum(map(bool, row)) > 4 or names_a_time(row[1]):
            break
    return None
