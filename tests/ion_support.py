"""A simulated nutrient trial, and lab sheets made up for the tests."""

from datetime import datetime, timedelta
from functools import cache

import polars as pl

from rootzone.samples.loading import read_dataset
from rootzone.samples.observed import Observed
from rootzone.samples.observed_layout import observed_layout
from rootzone.samples.sources import Sources
from rootzone.simulate.nutrients import NAMES, nutrient_trial
from rootzone.study import load_study

SIX = ["K", "Ca", "Mg", "NO3", "SO4", "PO4"]
trial = cache(nutrient_trial)


def ion(name, of="drain", unit="mmol/L", **more):
    return {"quantity": name, "unit": unit, "of": of, **more}


def ion_study(ions=SIX, **tables):
    variables = {"slab_ec": {"quantity": "pore_ec", "unit": "dS/m"}, "drain": {"quantity": "drain", "unit": "mm"}}
    for side in ("drain", "feed"):
        variables[f"{side}_EC"] = ion("solution_ec", side, "dS/m")
        variables |= {f"{side}_{name}": ion(name, side) for name in NAMES}
    task = {"kind": "estimate", "targets": [f"drain_{name}" for name in ions], "inputs": ["slab_ec", "drain"]}
    task |= {"features": ["drain_EC", "feed_EC"], "step": "1h", "history": "7d"}
    return {
        "timezone": "UTC",
        "simulated": True,
        "series": {"log": {"path": "log.csv", "site": "site"}},
        "observations": {"lab": {"path": "lab.csv", "time": "time", "site": "site"} | tables.pop("lab", {})},
        "variables": variables | tables.pop("variables", {}),
        "task": task | tables.pop("task", {}),
        "analysis": {"season": False},
    } | tables


def frames(**keys):
    return {"log": trial(**keys).log, "lab": trial(**keys).lab}


def observed(study, data):
    dataset = read_dataset(Sources(load_study(study), data))
    return Observed(dataset, observed_layout(dataset))


def labelled(study, data):
    found = observed(study, data)
    return found.samples(found.labelled())


def sheet(days, **columns):
    times = [datetime(2025, 3, 1) + timedelta(days=day) for day in days]
    return pl.DataFrame({"time": times, **columns}, strict=False)


def sheet_study(variables, targets, features=(), **tables):
    return {
        "timezone": "UTC",
        "observations": {"lab": {"path": "lab.csv", "time": "time"} | tables.pop("lab", {})} | tables.pop("more", {}),
        "variables": variables,
        "task": {"kind": "estimate", "targets": targets, "features": list(features)} | tables.pop("task", {}),
    } | tables
