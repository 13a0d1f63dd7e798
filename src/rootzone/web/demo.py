"""`demo --serve`: the whole service on a simulated greenhouse, with no broker and no hardware."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime
from importlib.resources import files
from pathlib import Path
from typing import Any

from rootzone.extras import needing
from rootzone.live.arrivals import Arrivals
from rootzone.live.context import Context, wall_clock
from rootzone.live.engine import Engine
from rootzone.live.service import Service
from rootzone.live.setup import Setup
from rootzone.progress import stage, track
from rootzone.read import zone
from rootzone.runs.folder import write_record
from rootzone.samples.clock import DAY, HOUR, SECOND
from rootzone.store import Store
from rootzone.study import load_study
from rootzone.study.loading import varied
from rootzone.web.serve import context_of, listening, run
from rootzone.workflows.fit import fit

with needing("imaging"):
    from rootzone.simulate.demos import live
    from rootzone.simulate.plc import Plc

_DRIVERS = {"inputs": ["irrigation", "sun", "air_t", "rh"], "known_ahead": ["sun", "irrigation"]}
_IONS = [f"drain_{ion}" for ion in ("K", "Ca", "Mg", "NO3", "SO4", "PO4")]
_TASKS: dict[str, dict[str, Any]] = {
    "slabs": {
        "kind": "forecast",
        "targets": ["wc", "ec"],
        "step": "30min",
        "history": "3d",
        "horizon": "12h",
        **_DRIVERS,
    },
    "ions": {"kind": "estimate", "targets": _IONS, "features": ["drain_EC"]},
    "stress": {
        "kind": "classify",
        "targets": ["stress"],
        "spectrum": [400, 1000],
        "sensors": {"thermal": ["t_mean", "t_max"]},
    },
}


def serve_demo(port: int = 8000) -> None:
    """Until interrupted. Its files are temporary."""
    with (
        listening("127.0.0.1", port, None) as (listener, token),
        tempfile.TemporaryDirectory(prefix="rootzone-") as folder,
        demo_service(Path(folder)) as service,
    ):
        run(service, listener, token)


@contextmanager
def demo_service(folder: Path, forecaster: str = "auto", hours: int = 36) -> Iterator[Service]:
    """Not yet started, and with so many `hours` of earlier predictions to show."""
    now = wall_clock()
    world, study = live.Greenhouse(now), folder / "study.toml"
    stage("Simulating a greenhouse")
    study.write_bytes(files("rootzone.simulate.demos").joinpath("live.toml").read_bytes())
    live.write_captures(folder, datetime.fromtimestamp(now / SECOND, zone("+01:00")))
    past = world.analyses()
    latest = max(row[1] for row in past)
    with closing(Store(folder / "live.db")) as store:  # the models train on what was known before the hours shown
        store.add(one for one in world.readings(0, now) if one.time <= now - hours * HOUR)
        store.observe("lab", [row for row in past if row[1] < latest])
        _fit(study, forecaster)
        store.add(world.readings(0, now))
        store.observe("lab", past)
    with Plc(faster=20) as plc:
        places = {site: [0.4 * (i + 1), 0.5, 0.5] for i, site in enumerate(live.SITES)}
        rig = {"live": {"capture": {"positions": places, "gantry": plc.settings()}}}
        context = context_of(varied(load_study(study), [rig], str(study)))
        _look_back(context, range(now - hours * HOUR, now, HOUR))
        service = Service(context, cameras={"cubes": live.take_cube, "thermal": live.take_thermal})
        service.parts["simulator"] = lambda: _go_on(world, context)
        yield service


def _fit(study: Path, forecaster: str) -> None:
    base = load_study(study)
    trial = {
        key: {**table.model_dump(exclude_none=True)} for key, table in base.captures.items() if table.kind != "leaves"
    }
    shared = base.model_dump(include={"simulated", "timezone", "variables"}, exclude_none=True)
    tables: dict[str, dict[str, Any]] = {
        "slabs": {"series": {"log": {"path": "live.db"}}, "model": {"name": forecaster}},
        "ions": {"observations": {"lab": {"path": "live.db"}}, "analysis": {"season": False}},
        "stress": {
            "captures": trial,
            "sites": {"path": "pots.csv"},
            "model": {"name": "kelm"},
            "analysis": {"sensors": False},
        },
    }
    for name, own in tables.items():
        data = study.parent / ("trial" if name == "stress" else "")
        (place := study.parent / "runs" / name).mkdir(parents=True)
        write_record(fit(shared | own | {"task": _TASKS[name]}, data=data)._record, place)


def _look_back(context: Context, moments: range) -> None:
    for moment in track(moments, "Predicting the last hours"):
        setup = Setup.of(replace(context, now=lambda moment=moment: moment))  # type: ignore[misc]
        Engine(setup, Arrivals(setup)).predict(estimates=not (moment - moments[0]) % (DAY // 4))


def _go_on(world: live.Greenhouse, context: Context) -> None:
    last = world.start
    while not context.stop.wait(5):
        context.store.add(world.readings(last, last := context.now()))
