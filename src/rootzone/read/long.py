"""Long tables, with a row per reading: one column names the variable and another holds the value."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import polars as pl

from rootzone.errors import RootzoneError
from rootzone.read import channels
from rootzone.read.cells import MAX_COLUMNS, Hint, as_labels, as_text
from rootzone.read.channels import Channel, read_channel
from rootzone.read.columns import Column, Directory
from rootzone.read.header import Long
from rootzone.read.headings import described, with_unit
from rootzone.read.numbers import is_missing, is_number
from rootzone.read.ordering import in_time_order
from rootzone.read.rows import Timed, timed_rows
from rootzone.read.table import Layout, Table

MAX_PIVOTED_CELLS = 250_000_000
_VARIABLE = {"variable", "var", "parameter", "param", "measurement", "metric", "quantity", "channel", "field"}
_VARIABLE |= {"variabele", "variable_name", "parameter_name"}
_VALUE = {"value", "val", "reading", "waarde", "wert", "messwert", "valeur", "valor"}
_UNIT = {"unit", "units", "uom", "unit_of_measurement", "eenheid", "einheit", "unité", "unidad"}


def long_columns(layout: Layout, others: Collection[str], asked: Collection[str]) -> Long | None:
    """The parts of a long table, or None for a wide one. `others` are the columns besides time and site."""
    reading, known = layout.reading, layout.header.long

    def only(names: set[str]) -> str | None:
        found = [name for name in others if name.casefold().replace(" ", "_") in names]
        return found[0] if len(found) == 1 else None

    variable, value = (known.variable, known.value) if known else (only(_VARIABLE), only(_VALUE))
    unit = only(_UNIT)
    if reading.variable or reading.value:
        variable = layout.require(reading.variable, "variable") if reading.variable else variable
        value = layout.require(reading.value, "value") if reading.value else value
        if not (variable in others and value in others and variable and value) or variable == value:
            raise RootzoneError(
                f"{layout.name}: a long table needs `variable` and `value` to name two columns besides those of time "
                f"and site. Choose from: {', '.join(others)}."
            )
    elif not (variable in others and value in others and variable and value):
        return None
    elif known is None:
        # Any further column may tell rows apart, as a site would. Pivoting would then mix up their readings.
        numbered = is_number(pl.Series(layout.sample(variable), dtype=pl.String)).any()
        if numbered or set(others) - {variable, value, unit} or value in map(layout.find, asked):
            return None
    tags = tuple(tag for tag in (known.tags if known else ()) if tag in others and tag not in (variable, value, unit))
    return Long(variable, value, unit, tags)


@dataclass(frozen=True)
class Variables:
    """The loaded rows of a long table, and those of each variable."""

    long: Long
    timed: Timed
    directory: Directory
    rows: pl.Series
    """For each column of `directory`, a list of rows."""

    def pivot(
        self, wanted: Mapping[str, str], counts: Counter[str], *, may_be_text: bool
    ) -> tuple[Timed, dict[str, Channel]]:
        """A row per stamp and site, in time order. A variable's repeat of a stamp starts another row."""
        timed, positions = self.timed, self.directory.positions
        origins = sorted({positions[name] for name in wanted.values()} or positions.values())
        readings = pl.DataFrame({"origin": origins, "row": self.rows[origins]}).explode("row").sort("row")
        site = pl.lit(0) if timed.site is None else timed.site[readings["row"]]
        readings = in_time_order(readings.with_columns(time=timed.time[readings["row"]], site=site))
        stamps = readings.unique(["time", "site", "nth"], keep="first", maintain_order=True).with_row_index("to")
        if stamps.height * len(wanted) > MAX_PIVOTED_CELLS:
            raise RootzoneError(
                f"{timed.table.name} has {len(wanted):,} variables at {stamps.height:,} different times, and at most "
                f"{MAX_PIVOTED_CELLS:,} cells are made of a long table. Split it by variable or by year."
            )
        placed = readings.join(stamps.select("time", "site", "nth", "to"), on=["time", "site", "nth"])
        by_origin = placed.select("origin", "row", "to").sort("row").partition_by("origin", as_dict=True)
        found = {}
        for key, name in wanted.items():
            own = by_origin[positions[name],]
            table = timed.table.take(own["row"])
            column, values = read_channel(
                table, self.long.value, self._with_unit(table, name), counts, may_be_text=may_be_text
            )
            if table.layout.header.holds and values.dtype.is_float():
                values = values.fill_null(float("nan"))
            at = pl.repeat(None, stamps.height, dtype=pl.UInt32, eager=True).scatter(own["to"], range(own.height))
            found[key] = column, values.gather(at)
        return timed.take(stamps["row"]), found

    def _with_unit(self, table: Table, name: str) -> Column:
        column = self.directory[name]
        if self.long.unit is None:
            return column
        cells = as_text(table.cells[self.long.unit])
        stated = cells.filter(~is_missing(cells)).unique(maintain_order=True)
        spellings = {with_unit(Column(name), text).unit or text: text for text in stated}
        if len(spellings) > 1:
            first, second, *_ = spellings.values()
            raise RootzoneError(
                f"{table.place([(cells == second).arg_max() or 0])}: '{name}' is in {second} here and in {first} "
                "above. Convert the values, or give the variable another name for each unit."
            )
        return with_unit(column, stated[0]) if spellings else column


def load_variables(
    layout: Layout, long: Long, times: list[str], site: str | None, hints: dict[str, Hint], counts: Counter[str]
) -> Variables:
    """Read a long table. `hints` are those of its time and site columns."""
    keys = [long.variable, *long.tags]
    hints = hints | dict.fromkeys([*keys, *filter(None, [long.unit])], Hint("label"))
    table = layout.load(hints | {long.value: channels.hint(layout, long.value, may_be_text=False)})
    timed = timed_rows(table, times, site, counts, apart=keys)
    labels = pl.DataFrame({str(number): as_labels(timed.table.cells[key]) for number, key in enumerate(keys)})
    counts["rows without a variable"] += labels["0"].null_count()
    series = labels.with_row_index("row").drop_nulls("0").group_by(labels.columns, maintain_order=True).agg("row")
    if not 0 < series.height <= MAX_COLUMNS:
        raise RootzoneError(
            f"{layout.name}: column '{long.variable}' names {series.height:,} variables, and 1 to {MAX_COLUMNS:,} "
            "are read. Correct `variable`."
        )
    # A tag is part of the name only where it tells one series of a variable from another.
    telling = [pl.when(pl.col(tag).n_unique().over("0") > 1).then(tag) for tag in labels.columns[1:]]
    names = series.select(pl.concat_str("0", *telling, separator=" ", ignore_nulls=True)).to_series()
    value = layout.directory[long.value]
    columns = [replace(own, unit=own.unit or value.unit, words=value.words) for own in described(names.to_list())]
    return Variables(long, timed, Directory(layout.name, columns), series["row"])
