"""Which labelled rows a model is trained and tested on."""

import numpy as np

from rootzone.samples.arrays import Bools
from rootzone.samples.clock import micros
from rootzone.samples.dataset import Dataset
from rootzone.samples.layout import NEIGHBOURS
from rootzone.samples.samples import Samples


def usable(samples: Samples, data: Dataset) -> tuple[Samples, dict[str, int]]:
    """And by reason, how many rows were lost."""
    task, sites, layout, lost = data.study.task, data.study.sites, samples.layout, {}

    def keep(kept: Bools, reason: str) -> Samples:
        lost[reason] = int((~kept).sum())
        return samples.take(kept)

    def each(test: str) -> Bools:
        return np.concatenate([np.zeros(0, bool), *(getattr(chunk.batch(), test) for chunk in samples.chunks())])

    if data.attributes and sites and sites.leave_out:
        marked = samples.site_names.cast(str).is_in(data.attributes.marked(sites.leave_out))
        samples = keep(~marked.to_numpy(), f"their sites are marked '{sites.leave_out}'")
    if task.stride:
        samples = samples.take(_strided(samples, micros(task.span(task.stride))))
    if task.complete:
        for name in samples.snapshots:
            samples = keep(samples.snapshots[name].present | (name == NEIGHBOURS), f"they have no usable {name}")
        samples = keep(each("unbroken"), "their history has a gap")
    elif layout.imaged or layout.classes:
        samples = keep(each("informed"), "they have no usable input")
    return samples, lost


def _strided(samples: Samples, stride: int) -> Bools:
    """A site's first row, and each next one that is a stride later. A photo taken a little early still counts."""
    kept, site, last = np.zeros(len(samples), bool), -1, 0
    for i in np.lexsort((samples.time, samples.site)).tolist():
        if samples.site[i] != site or samples.time[i] == last or samples.time[i] - last >= 0.95 * stride:
            kept[i], site, last = True, samples.site[i], samples.time[i]
    return kept
