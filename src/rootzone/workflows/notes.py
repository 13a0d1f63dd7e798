"""Why an answer is less sure than usual, or absent, in words."""

from collections.abc import Iterator, Sequence

import numpy as np

from rootzone.samples.arrays import Bools
from rootzone.samples.batch import Batch
from rootzone.samples.clock import DAY, spoken
from rootzone.samples.doubts import Doubt, listed
from rootzone.samples.layout import Layout

_OLD = 28 * DAY


def notes(batch: Batch, sites: Sequence[str], doubts: Sequence[Doubt]) -> list[str | None]:
    """A note, or None, for each sample and target in turn."""
    layout, found = batch.layout, []
    gaps, unknown = np.isnan(batch.past).sum(axis=1), np.isnan(batch.future).sum(axis=1)
    lacking = [np.isnan(block.values) for block in batch.snapshots.values()]
    for i, site in enumerate(sites):
        shared = [doubt.message for doubt in doubts if not doubt.sites or site in doubt.sites]
        shared += _on_inputs(batch, i, gaps[i].tolist(), unknown[i].tolist())
        shared += _on_snapshots(layout, lacking, i)
        for target in range(len(layout.targets)):
            own = _on_target(batch, i, target, int(gaps[i, target])) if layout.horizon else _on_anchor(batch, i, target)
            found.append("; ".join([*own, *shared]) or None)
    return found


def _on_anchor(batch: Batch, i: int, target: int) -> Iterator[str]:
    name, age = batch.layout.targets[target].name, batch.anchor_age[i, target]
    if batch.layout.earlier and np.isnan(age):
        yield f"no earlier result of {name} at this site, or none since an event or exclusion"
    elif age > _OLD:
        yield f"the last result of {name} is {age // DAY:.0f} d old"


def _on_snapshots(layout: Layout, lacking: list[Bools], i: int) -> Iterator[str]:
    for sensor, absent in zip(layout.sensors, lacking, strict=True):
        if absent[i].any():
            names = dict.fromkeys(
                name.split(" = ")[0] for name, gone in zip(sensor.names, absent[i], strict=True) if gone
            )
            yield (
                f"no {listed(list(names))}"
                if sensor.kind == "features"
                else f"the {sensor.name} is missing or has gaps"
            )


def _on_target(batch: Batch, i: int, target: int, missing: int) -> Iterator[str]:
    layout, past = batch.layout, batch.past[i, :, target]
    column, step = layout.targets[target], layout.clock.step
    if missing == layout.history:
        yield f"no usable reading of {column.name} in the last {spoken(layout.history * step)}"
    elif batch.stuck[i, target]:
        yield f"{column.name} looks stuck: it has not changed for {column.kind.stuck_hours:g} h or more"
    elif np.isnan(past[-1]):
        yield f"the last usable reading of {column.name} is {spoken(int(np.isnan(past[::-1]).argmin()) * step)} old"
    elif missing:
        yield f"{spoken(missing * step)} of the history of {column.name} is missing"
    if len(past) > 1 and column.kind.spike and abs(past[-1] - past[-2]) > column.kind.spike:
        yield f"the last reading of {column.name} jumped, and no later one has confirmed it"


def _on_inputs(batch: Batch, i: int, gaps: list[int], unknown: list[int]) -> Iterator[str]:
    layout = batch.layout
    inputs = list(enumerate(layout.series))[len(layout.targets) * bool(layout.horizon) :]
    ahead = [(layout.series[k].name, missing) for k, missing in zip(layout.known_ahead, unknown, strict=True)]
    remarks = {
        "no future values of {}": [name for name, missing in ahead if missing == layout.horizon],
        "the future of {} is known only in part": [name for name, missing in ahead if 0 < missing < layout.horizon],
        "{} looks stuck": [column.name for k, column in inputs if batch.stuck[i, k]],
        "no history of {}": [column.name for k, column in inputs if gaps[k] == layout.history],
        "gaps in the history of {}": [column.name for k, column in inputs if 0 < gaps[k] < layout.history],
    }
    return (remark.format(", ".join(names)) for remark, names in remarks.items() if names)
