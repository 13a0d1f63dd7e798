"""Small made-up logs and studies for the tests."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from rootzone.samples.clock import HOUR, Clock
from rootzone.samples.grid import Grid
from rootzone.samples.layout import Column, Layout
from rootzone.samples.loading import read_dataset
from rootzone.samples.samples import forecast_origins
from rootzone.samples.sources import Sources
from rootzone.study import load_study

START = datetime(2024, 5, 1)
WC = {"quantity": "water_content", "unit": "%"}
RAIN = {"quantity": "rain", "unit": "mm"}
AIR = {"quantity": "air_temperature", "unit": "degC"}


def log(every="1h", start=START, **columns):
    rows = len(next(column for column in columns.values() if not isinstance(column, str)))
    time = pl.datetime_range(start, start + timedelta(days=800), every, eager=True).head(rows)
    numbers = {k: v if isinstance(v, str) else np.array(v, dtype=float) for k, v in columns.items()}
    return pl.DataFrame({"time": time, **numbers}, nan_to_null=True)


def bucket(steps, seed):
    """Water content that rain raises at once and that dries by day; air temperature plays no part."""
    rng = np.random.default_rng(seed)
    rain = (rng.random(steps) < 0.06) * rng.uniform(1, 4, steps)
    wc, level = np.zeros(steps), 30.0
    for t in range(steps):
        level += rain[t] - 0.03 * (level - 25) - 0.2 * np.sin(t * np.pi / 12)
        wc[t] = level + rng.normal(0, 0.02)
    return {"wc": wc.round(3), "rain": rain.round(2), "air": rng.normal(20, 2, steps).round(1)}


def bucket_log(steps=600, sites=("a", "b"), seed=0):
    return pl.concat(log(site=site, **bucket(steps, seed + i)) for i, site in enumerate(sites))


def bucket_study(model="ridge", **tables):
    task = {"kind": "forecast", "targets": ["wc"], "inputs": ["rain", "air"], "known_ahead": ["rain"]}
    return {
        "timezone": "UTC",
        "series": {"log": {"path": "log.csv", "time": "time", "site": "site"}},
        "variables": {"wc": WC, "rain": RAIN, "air": AIR} | tables.pop("variables", {}),
        "task": task | {"step": "1h", "history": "30h", "horizon": "4h"} | tables.pop("task", {}),
        "model": {"name": model} | tables.pop("options", {}),
    } | tables


def bucket_samples(steps=700, seed=0, history=26, horizon=3, sites=2):
    wc, rain, air = Column("wc", **WC), Column("rain", **RAIN), Column("air", **AIR)
    layout = Layout("forecast", Clock(HOUR), (wc,), (wc, rain, air), (1,), history, horizon, 2)
    logs = {f"s{i}": np.column_stack(list(bucket(steps, seed + i).values())) for i in range(sites)}
    return forecast_origins(layout, Grid.of(logs, max(history, horizon), first_cell=24 * 19_800))


def dataset(frames, variables=None, series=None, timezone="UTC", sites=None, **task):
    """Read frames (or one, as 'log') as a study would. The target is `wc`, and all other columns are inputs."""
    frames = frames if isinstance(frames, dict) else {"log": frames}
    inputs = list(dict.fromkeys(c for f in frames.values() for c in f.columns if c not in {"time", "site", "wc"}))
    logs = {
        name: {"path": name, "time": "time"}
        | ({"site": "site"} if "site" in frame else {})
        | (series or {}).get(name, {})
        for name, frame in frames.items()
    }
    defaults = {"kind": "forecast", "targets": ["wc"], "inputs": inputs, "step": "1h", "history": "4 steps"}
    study = {"timezone": timezone, "series": logs, "variables": {"wc": WC} | (variables or {})}
    study["task"] = defaults | {"horizon": "2 steps"} | task
    if sites is not None:
        study["sites"], frames = {"path": "sites"}, frames | {"sites": sites}
    return read_dataset(Sources(load_study(study), frames))


def gridded(data, site=0):
    """{column: values} from the first target reading to the last, and the ISO times of those rows."""
    samples = data.samples()
    grid, layout = samples.grid, samples.layout
    rows = np.concatenate(
        [np.arange(r.start + layout.history - 1, r.stop - layout.horizon) for r in grid.stretches.rows(site)]
    )
    times = layout.clock.time(grid.stretches.locate(rows)[1]).astype("datetime64[us]")
    return {c.name: grid.values[rows, i] for i, c in enumerate(layout.series)} | {
        "time": np.datetime_as_string(times, "m").tolist()
    }


def toml(tables, name=""):
    def value(v):
        if isinstance(v, bool):
            return str(v).lower()
        return f"[{', '.join(map(value, v))}]" if isinstance(v, list) else repr(v)

    own = [f'"{k}" = {value(v)}' for k, v in tables.items() if not isinstance(v, dict)]
    inner = [toml(v, f'{name}."{k}"'.lstrip(".")) for k, v in tables.items() if isinstance(v, dict)]
    return "\n".join([f"[{name}]"] * bool(name) + own + inner) + "\n"


def write_study(folder, study, frame):
    folder.mkdir(parents=True, exist_ok=True)
    frame.write_csv(folder / "log.csv")
    (folder / "study.toml").write_text(toml(study), encoding="utf-8")
    return folder / "study.toml"
