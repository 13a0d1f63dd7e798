"""From CSV to a screened grid, beside the same steps in pandas. The log is simulated.

    python benchmarks/gridding.py [ROWS ...]

Each side runs in a process of its own, three times; the best time counts, without imports.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROWS_PER_SITE = 100_000
VARIABLES = {
    "wc": {"quantity": "water_content", "unit": "%"},
    "ec": {"quantity": "pore_ec", "unit": "dS/m"},
    "air": {"quantity": "air_temperature", "unit": "degC"},
}


def write(path: str, rows: str) -> None:
    import numpy as np
    import polars as pl

    rng, step = np.random.default_rng(0), np.arange(ROWS_PER_SITE)
    stamps = (np.datetime64("2024-01-01") + step * np.timedelta64(5, "m")).astype("datetime64[us]")
    with Path(path).open("w") as file:
        for site in range(int(rows) // ROWS_PER_SITE):
            wave = np.sin(step * 2 * np.pi / 288) + rng.normal(0, 0.02, (3, len(step)))
            wc, ec, air = (wave * [[5], [0.5], [6]] + [[65], [4], [20]]).round(2)
            wc[rng.integers(1, len(step), 30)] = rng.choice([-9999, 0, 99], 30)
            table = pl.DataFrame({"time": stamps, "site": f"slab-{site}", "wc": wc, "ec": ec, "air": air})
            table.write_csv(file, include_header=not site, datetime_format="%Y-%m-%d %H:%M:%S")


def ours(path: str) -> tuple[float, float]:
    import clevercsv  # noqa: F401 (the reader imports it on first use)
    import numpy as np

    from rootzone.samples.dataset import read_dataset
    from rootzone.samples.sources import Sources
    from rootzone.study import load_study

    start = time.perf_counter()
    task = {"kind": "forecast", "targets": list(VARIABLES), "step": "30min", "history": "1d", "horizon": "1h"}
    series = {"log": {"path": path, "site": "site"}}
    study = load_study({"timezone": "+01:00", "series": series, "variables": VARIABLES, "task": task})
    grid = read_dataset(Sources(study)).samples().grid
    return time.perf_counter() - start, float(np.nanmean(grid.values[:, 0], dtype=float))


def pandas(path: str) -> tuple[float, float]:
    import pandas as pd

    from rootzone.quantities import QUANTITIES

    start = time.perf_counter()
    log = pd.read_csv(path, parse_dates=["time"], dtype={"site": "category"}, na_values=[-9999])
    log["time"] = log["time"].dt.tz_localize("+01:00")
    log = log.sort_values(["site", "time"]).drop_duplicates(["site", "time"])
    site = log["site"]
    for name, variable in VARIABLES.items():
        rules = QUANTITIES[variable["quantity"]]
        x = log[name].where(log[name].between(rules.low, rules.high))
        if rules.false_zero:
            x = x.mask((x == 0) & (x.mask(x == 0).groupby(site, observed=True).ffill() > rules.false_zero))
        before, after = (x.groupby(site, observed=True).shift(k) for k in (1, -1))
        jump = (x - before).abs()
        since = log["time"].where(x != before).ffill()
        stuck = log["time"] - since >= pd.Timedelta(hours=rules.stuck_hours or 0)
        log[name] = x.mask(stuck | ((jump > rules.spike) & ((after - before).abs() < 0.2 * jump)))
    grid = log.groupby([site, log["time"].dt.ceil("30min")], observed=True)[list(VARIABLES)].mean()
    return time.perf_counter() - start, float(grid["wc"].mean())


def main(*sizes: str) -> None:
    for rows in sizes or ("1000000", "10000000"):
        with tempfile.TemporaryDirectory() as folder:
            path = f"{folder}/log.csv"
            subprocess.run([sys.executable, __file__, "write", path, rows], check=True)
            for side in ("ours", "pandas"):
                runs = [subprocess.check_output([sys.executable, __file__, side, path]).split() for _ in range(3)]
                seconds, mean, megabytes = min(tuple(map(float, run)) for run in runs)
                print(f"{int(rows):>11,} rows  {side:6} {seconds:6.2f} s {megabytes:6.0f} MB  mean {mean:.4f}")


if __name__ == "__main__":
    command, *arguments = sys.argv[1:] or [""]
    if command == "write":
        write(*arguments)
    elif command in {"ours", "pandas"}:
        print(*globals()[command](*arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    else:
        main(*sys.argv[1:])
