from collections.abc import Callable
from pathlib import Path

import pytest
import xlsxwriter


@pytest.fixture
def write(tmp_path: Path) -> Callable[..., Path]:
    """Saves text as a file, byte for byte."""

    def save(text: str, name: str = "log.csv", encoding: str = "utf-8") -> Path:
        path = tmp_path / name
        path.write_bytes(text.encode(encoding))
        return path

    return save


@pytest.fixture
def workbook(tmp_path):
    def save(corner=(0, 0), **sheets):
        path = tmp_path / "log [1].xlsx"
        with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
            for title, rows in sheets.items():
                sheet = book.add_worksheet(title)
                for number, row in enumerate(rows):
                    sheet.write_row(corner[0] + number, corner[1], row)
        return path

    return save
