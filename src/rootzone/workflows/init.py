"""`init`: a commented study for the files in a folder."""

import json
import os
import re
import tomllib
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rootzone.agronomy.balance import MAIN_IONS
from rootzone.errors import RootzoneError, suggest
from rootzone.read import decode, zone
from rootzone.samples.clock import DAY, HOUR, spoken
from rootzone.study import load_study, recipes
from rootzone.study.recognition import Guess, guess, quantity_of, side_of
from rootzone.workflows.discovery import Family, discover

OPEN = "OPEN:"
_TARGETS = ("water_content", "pore_ec", "bulk_ec", "water_potential")
_INPUTS = ("irrigation", "irrigation_volume", "rain", "solar_radiation", "par", "air_temperature", "relative_humidity")
_MOST_TARGETS = 6
_STEPS = (HOUR // 2, HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY)


@dataclass(frozen=True)
class Draft:
    path: Path
    questions: list[str]
    """The lines that are marked OPEN."""


@dataclass
class _Writer:
    lines: list[str] = field(default_factory=list)
    declared: dict[str, str] = field(default_factory=dict)
    """The line of each variable."""
    columns: dict[str, tuple[str, int, int]] = field(default_factory=dict)
    """By name: its quantity, and its log's step and span."""
    periods: dict[str, tuple[int, int]] = field(default_factory=dict)
    """By name: its log's first and last time."""
    taken: set[str] = field(default_factory=set)
    sampled: dict[str, Guess] = field(default_factory=dict)
    """The columns of the observations."""
    tables: set[str] = field(default_factory=set)

    def add(self, family: Family, prefix: str) -> None:
        log = family.files[0].log
        name = re.sub(r"[\W_]+", "_", Path(family.path.replace("{site}", "")).stem).strip("_").lower()[:24] or "log"
        while name in self.tables:
            name += "_2"
        self.tables.add(name)
        gaps = np.diff(np.unique(log.time.dt.epoch("us").to_numpy()))
        step = round(np.median(gaps) / 1e6) * 10**6 if len(gaps) else 0
        span = max(file.last for file in family.files) - min(file.first for file in family.files)
        sparse = step > 2 * DAY or not step
        self.lines += ["", f"[{'observations' if sparse else 'series'}.{_key(name)}]"]
        self.lines[-1] += _remark(f"{len(family.files)} file(s), {log.format}, a row every {spoken(step)}")
        self.lines.append(_setting("path", prefix + family.path, family.question))
        if sparse and len(log.time_columns) == 1:
            self.lines.append(_setting("time", log.time_columns[0]))
        if family.files[0].site:
            self.lines.append(_setting("site", family.files[0].site))
        if not sparse and (headers := family.headers):
            self.lines.append(_setting("headers", headers, "do these headers start with a site, and are depths in cm?"))
        if step == DAY:
            self.lines.append(_setting("stamps", "start", "does each date mark the start of the day that it sums up?"))
        self._variables(family, name, step, 0 if sparse else span)

    def _variables(self, family: Family, table: str, step: int, span: int) -> None:
        log, rename, unknown, own = family.files[0].log, {}, [], set()
        for column in log.values:
            header, values = column.name, column.drop_nulls().drop_nans()
            if (found := _guessed(family, header, values)) is None:
                unknown.append(header)
                continue
            if not span and found.quantity == "pore_ec" and any(quantity_of(h) in MAIN_IONS for h in log.available):
                found = replace(found, quantity="solution_ec", of=side_of(header))
            name = family.name_of(header) if span else header
            if name.casefold() in self.taken:
                name = rename[header] = f"{table}_{header}"
            own.add(name.casefold())
            keys = {"quantity": found.quantity, "unit": found.unit, "of": found.of, "counter": found.counter}
            stated = f"in {log.units[header]}, as the file states" if header in log.units else None
            line = f"{_key(name)} = {_value({key: value for key, value in keys.items() if value})}"
            self.declared.setdefault(name, line + (_question(found.question) or _remark(stated)))
            if not span:
                self.sampled.setdefault(name, found)
            if span and not found.counter and "calibration" not in (found.question or ""):
                plain = name.replace("{depth}", re.sub(r".*[_ -]", "", header))
                self.columns.setdefault(plain, (found.quantity, step, span))
                self.periods.setdefault(plain, ((first := min(file.first for file in family.files)), first + span))
        declared = {name.casefold() for name in self.declared} - own
        # A column that is no variable here must not be found in place of another log's variable.
        rename |= {header: f"{table}_{header}" for header in unknown if header.casefold() in declared}
        self.taken |= own | {header.casefold() for header in unknown}
        if rename:
            self.lines.append(_setting("rename", rename) + _remark("another file has these names too"))
        if unknown:
            self.lines.append(_remark(f"Not recognised, or empty: {', '.join(unknown)}").lstrip())

    def _ion_task(self, inputs: list[str]) -> list[str]:
        ions = [name for name, found in self.sampled.items() if found.quantity in MAIN_IONS and found.of != "feed"]
        meters = [name for name, found in self.sampled.items() if found.quantity == "solution_ec"]
        keys: dict[str, Any] = {"kind": "estimate", "features": meters}
        keys |= {"inputs": inputs, "step": "1h", "history": "7d"} if inputs else {}
        targets = _setting("targets", ions, "are these the ions of the root zone, and not of the feed?")
        return ["", "[task]", targets, *(_setting(key, value) for key, value in keys.items())] * bool(ions)

    def task(self, recipe: dict[str, Any]) -> list[str]:
        def having(quantity: str) -> list[str]:
            return [name for name, (kind, _, _) in self.columns.items() if kind == quantity]

        if recipe.get("kind") == "estimate" or not any(map(having, _TARGETS)):
            inputs = [name for kind in (*_TARGETS, "drain", *_INPUTS) for name in having(kind)[:1]]
            if lines := self._ion_task(inputs):
                return lines
        if recipe.get("kind") == "estimate":
            raise RootzoneError("This recipe needs a lab sheet, with a date and ions such as K or drain_Ca. Add one.")
        if not (targets := next(filter(None, map(having, _TARGETS)), [])):
            return ["", f"# {OPEN} no water content or EC was recognised. Declare one, and add a [task] to fit."]
        _, pace, span = self.columns[targets[0]]
        targets = [name for name in targets if self.columns[name][1:] == (pace, span)][:_MOST_TARGETS]
        kinds = [kind for kind in _INPUTS if kind != "par" or not having("solar_radiation")]
        start, end = self.periods[targets[0]]
        alongside = {name for name, (first, last) in self.periods.items() if first < end and start < last}
        inputs = [name for kind in kinds for name in [n for n in having(kind) if n in alongside][:1]]
        step = next((one for one in _STEPS if one >= 0.95 * pace), -(-pace // DAY) * DAY)
        horizon = max(1, min(24 if step < DAY else 7, span // step // 30))
        keys = {
            "kind": "forecast",
            "step": spoken(step).replace(" ", ""),
            "history": spoken(7 * horizon * step).replace(" ", ""),
            "horizon": spoken(horizon * step).replace(" ", ""),
        }
        lines = [
            "",
            "[task]",
            *(_setting(key, value) for key, value in keys.items() if key == "step" or key not in recipe),
        ]
        lines += [_setting("targets", targets, "are these what you want to forecast?"), _setting("inputs", inputs)]
        return [*lines, "# known_ahead = []  # inputs whose future you will give, from a weather forecast or a plan"]


def init(
    folder: str | PathLike[str] | None = None,
    out: str | PathLike[str] | None = None,
    *,
    recipe: str | None = None,
    timezone: str | None = None,
) -> Draft:
    """Write a study for the logs in `folder`, to `study.toml` there by default. A `recipe` alone gives a template."""
    if recipe is not None and recipe not in recipes():
        raise RootzoneError(f"There is no recipe '{recipe}'. {suggest(recipe, recipes())}")
    if folder is None and recipe is None:
        raise RootzoneError("Give the folder that holds your files, or --recipe to start from a paper's protocol.")
    if folder is not None and not Path(folder).is_dir():
        raise RootzoneError(f"{folder}: there is no such folder. Give the folder that holds the data files.")
    if timezone:
        zone(timezone)
    path = Path(out) if out else Path(folder or ".") / "study.toml"
    if path.exists():
        raise RootzoneError(f"{path} exists already. Remove it, or choose another file with --out.")
    protocol = decode(recipes()[recipe]) if recipe else ""
    lines = [f"# Settle the lines marked {OPEN[:-1]}, then run `rootzone check` on this file."]
    lines += [_setting("recipe", recipe)] if recipe else []
    template = decode(recipes()[recipe].parent / "templates" / f"{recipe}.toml") if recipe else ""
    # No file says which plant it shows, so the study of a camera starts from its template.
    if folder is None or "[captures." in template:
        body, zoned = ["", *template.splitlines()], False
    else:
        body, zoned = _describe(Path(folder), path, protocol)
    if timezone or zoned:
        lines.append(_setting("timezone", timezone or "UTC", None if timezone else "the site's zone, for its days"))
    else:
        lines.append(f'# timezone = "Europe/Amsterdam"  # {OPEN} needed; or "+01:00" for a clock with no summer time')
    lines += body
    if recipe:
        lines += ["", "# The recipe sets the following. A key that you give above takes the place of the recipe's."]
        lines += [f"# {line}".rstrip() for line in protocol.splitlines()]
    text = "\n".join(lines) + "\n"
    load_study(tomllib.loads(text))
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    return Draft(path, [line for line in lines if f"# {OPEN}" in line])


def _describe(folder: Path, study: Path, protocol: str) -> tuple[list[str], bool]:
    """The study's tables, and whether every file states its zone."""
    families, unread = discover(folder)
    if not families:
        why = f" The first: {next(iter(unread.values()))}" if unread else ""
        raise RootzoneError(f"{folder} holds no table with a time column that can be read.{why}")
    prefix = f"{Path(os.path.relpath(folder.resolve(), study.parent.resolve())).as_posix()}/".removeprefix("./")
    writer = _Writer()
    for family in sorted(families, key=lambda family: -sum(len(file.log.time) for file in family.files)):
        writer.add(family, prefix)
    lines = [*writer.lines, "", "[variables]", *writer.declared.values()]
    lines += writer.task(tomllib.loads(protocol).get("task", {}))
    lines += ["", *(_question(f"not read: {why}").lstrip() for why in unread.values())] * bool(unread)
    return lines, all(getattr(file.log.time.dtype, "time_zone", None) for family in families for file in family.files)


def _guessed(family: Family, header: str, values: pl.Series) -> Guess | None:
    log = family.files[0].log
    if values.is_empty():
        others = (file.log.values[header] for file in family.files if header in file.log.values)
        values = pl.concat([values, *others]).drop_nulls().drop_nans()
    if not len(readings := values.filter(values > -999).to_numpy()):
        return None
    moves, wet = np.diff(readings), readings[readings > 0.01]
    return guess(
        header,
        log.units.get(header),
        log.quantities.get(header),
        max(file.highs.get(header, 0) for file in family.files),
        flag=len(wet) >= 20 and np.mean(np.abs(wet - 1) < 0.01) >= 0.8 and wet.max() < 1.01,
        rising=bool((moves > 0).sum() > max(10, 3 * (moves < 0).sum())),
    )


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_key(key)} = {_value(inner)}' for key, inner in value.items())} }}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _remark(text: str | None) -> str:
    return "  # " + re.sub(r"[\x00-\x1f\x7f]+", " ", text) if text else ""


def _question(text: str | None) -> str:
    return _remark(text and f"{OPEN} {text}")


def _setting(key: str, value: Any, question: str | None = None) -> str:
    return f"{key} = {_value(value)}{_question(question)}"
