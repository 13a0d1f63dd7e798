"""A page as plain data, and writing it as one offline HTML file with its charts beside it."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
from jinja2 import Environment, PackageLoader

from rootzone.progress import track
from rootzone.report.chart import Chart
from rootzone.runs.writing import CHARTS, write_csv

_MOST_ROWS = 300


@dataclass(frozen=True)
class Table:
    title: str
    rows: pl.DataFrame
    caption: str = ""
    folded: bool = False
    file: str | None = None
    """The name under which it is also saved as CSV."""


@dataclass(frozen=True)
class Warnings:
    messages: Sequence[str]


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    jpeg: bytes


Block = Picture | str | Chart | Table | Warnings


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    title: str
    headline: str
    details: Sequence[str]
    sections: Sequence[Section]
    simulated: bool = False
    good: bool = True
    footer: str = field(default="")


def write_page(page: Page, path: Path) -> None:
    folder = path.parent / CHARTS
    folder.mkdir()
    blocks, pictures = [block for section in page.sections for block in section.blocks], {}
    for chart in track([block for block in blocks if isinstance(block, Chart)], "Drawing"):
        svg, png = chart.draw(simulated=page.simulated)
        (folder / f"{chart.name}.svg").write_text(svg, encoding="utf-8")
        (folder / f"{chart.name}.png").write_bytes(png)
        write_csv(chart.numbers, folder / f"{chart.name}.csv")
        pictures[chart.name] = _base64(svg.encode())
    for table in blocks:
        if isinstance(table, Table) and table.file:
            write_csv(table.rows, folder / f"{table.file}.csv")
    templates = Environment(loader=PackageLoader("rootzone.report", "."), autoescape=True, trim_blocks=True)
    templates.filters |= {"cell": _cell, "kind": lambda block: type(block).__name__, "base64": _base64}
    html = templates.get_template("page.html").render(page=page, pictures=pictures, most_rows=_MOST_ROWS)
    path.write_text(html, encoding="utf-8")


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _cell(value: object) -> str:
    if value is None:
        return "–"
    if isinstance(value, int) or (isinstance(value, float) and abs(value) >= 1000):
        return f"{value:,.0f}"
    return f"{value:#.3g}".rstrip(".") if isinstance(value, float) else str(value)
