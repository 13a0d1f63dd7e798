"""A study for a lab sheet that has none, from its headers."""

import re
from os import PathLike
from pathlib import Path
from typing import Any

from rootzone.errors import RootzoneError
from rootzone.ions import IONS, per_unit
from rootzone.read import Reading, read_table
from rootzone.read.timecolumn import time_columns
from rootzone.study.recognition import SITE_COLUMN, quantity_of, side_of, words


def sheet_study(source: Any, unit: str | None) -> tuple[dict[str, Any], bool]:
    """The study's tables, and whether the unit of a main ion had to be taken for mmol/L."""
    if unit is not None and per_unit(unit, "K") is None:
        raise RootzoneError(f"--unit '{unit}' is not a unit of ions. Use mmol/L, meq/L or mg/L.")
    table = read_table(source, Reading())
    variables: dict[str, dict[str, Any]] = {}
    assumed = False
    for header in table.columns:
        quantity, stated = quantity_of(header), table.layout.directory[header].unit
        quantity = "solution_ec" if quantity == "pore_ec" else quantity
        if quantity not in {*IONS, "solution_ec", "ph"}:
            continue
        variable = {"quantity": quantity, "of": side_of(header) or "drain"}
        if twin := next((name for name, other in variables.items() if variable.items() <= other.items()), None):
            raise RootzoneError(
                f"{table.name}: both '{twin}' and '{header}' look like {quantity}. Describe them in a study."
            )
        if not stated and quantity in IONS:
            main = bool(IONS[quantity].charge)
            weighed = unit and per_unit(unit, "Fe") and "mol" not in unit.lower()
            variable["unit"] = (unit if main or weighed else None) or IONS[quantity].unit
            assumed |= main and not unit
        elif not stated and quantity == "solution_ec":
            variable["unit"] = "dS/m"
        variables[header] = variable
    if not any(variable["quantity"] in IONS for variable in variables.values()):
        raise RootzoneError(
            f"{table.name}: no header names an ion. Give each analysis a row, and each ion a column such as "
            "'K (mmol/L)' or 'drain_K'; or describe the sheet in a study."
        )
    sheet: dict[str, Any] = {"path": Path(source).name if isinstance(source, str | PathLike) else "lab"}
    if site := next((header for header in table.columns if re.fullmatch(SITE_COLUMN, words(header))), None):
        sheet["site"] = site
    if len(table) > 1:
        sheet["time"] = time_columns(table.layout)
    return {
        "timezone": "UTC" if "time" in sheet else None,
        "observations": {"lab": sheet},
        "variables": variables,
    }, assumed
