"""The cases of a comparison as fits, all on the folds of one split."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from rootzone.errors import RootzoneError
from rootzone.models.job import Job, content_key
from rootzone.models.registry import NAIVE, naive_for
from rootzone.samples.arrays import Bools
from rootzone.samples.samples import Samples
from rootzone.samples.sources import Data, Sources
from rootzone.samples.splits import Fold
from rootzone.study import Study
from rootzone.study.comparison import AS_IS, Comparison
from rootzone.study.loading import varied
from rootzone.workflows.evaluate import Evaluator, plain, scored
from rootzone.workflows.folds import plan_folds
from rootzone.workflows.prepare import check_models, prepare

_NOT_OF_THE_DATA = {"model", "split", "analysis", "compare", "advice", "seed", "name"}


@dataclass(frozen=True)
class Fit:
    """One model on one fold with one seed. It holds masks, and takes its samples only when it runs."""

    study: Study
    samples: Samples
    fold: Fold
    seed: int

    @property
    def job(self) -> Job:
        return replace(Evaluator(self.study, self.samples, []).job(self.fold), seed=self.seed)

    @cached_property
    def key(self) -> str:
        return content_key(self.job.key, self.fold.test, self.samples.time, self.samples.site, self.samples.observed)

    def run(self) -> pl.DataFrame:
        model = self.job.fitted()
        table = scored(self.samples.take(self.fold.test), partial(plain, model))
        table = table if "sample" in table else table.with_columns(sample=0)
        return table.drop("lead").cast({"site": pl.String, "target": pl.String})


@dataclass(frozen=True)
class Cases:
    fits: dict[str, list[Fit]]
    """By label."""
    samples: Samples
    split: str


@dataclass
class Planner:
    study: Study
    data: Data | None
    _read: dict[str, Samples] = field(default_factory=dict)

    def cases(self, name: str, comparison: Comparison) -> Cases:
        label = f"{self.study.label}, `compare.{name}`"
        base = varied(self.study, [comparison.set], label)
        studies = {
            case: varied(base, changes, f"{label}, '{case}'") for case, changes in comparison.variations().items()
        }
        for study in studies.values():
            check_models(study)
            _check_alike(study, base)
        samples = self._samples(base)
        there = {study.model.name for study in studies.values()}
        for naive in (name for name in naive_for(samples.layout) if name not in there):
            studies["the commonest class" if samples.layout.classes else NAIVE[naive]] = varied(
                base, [{"model": {"name": naive}}], label
            )
        plan, fits = plan_folds(samples, base.split, Sources(base, self.data)), {}
        tested = Evaluator(base, samples, plan.folds).tested
        for case, study in studies.items():
            own = self._samples(study)
            folds = [
                Fold(*(_among(own, part) for part in (samples.take(f.train), samples.take(f.valid), tested(f))))
                for f in plan.folds
            ]
            if not all(fold.train.any() and fold.test.any() for fold in folds):
                raise RootzoneError(
                    f"{study.label}: it has no samples in a part of the split. Change or drop this case."
                )
            seeds = comparison.seeds[:1] if study.model.name in NAIVE else dict.fromkeys(comparison.seeds)
            fits[study.model.name if case == AS_IS else case] = [
                Fit(study, own, fold, seed) for seed in seeds for fold in folds
            ]
        return Cases(fits, samples, plan.method)

    def _samples(self, study: Study) -> Samples:
        if (key := study.model_dump_json(exclude=_NOT_OF_THE_DATA)) not in self._read:
            ready = prepare(Sources(study, self.data))
            if not self._read:
                ready.warn()
            self._read[key] = ready.samples
        return self._read[key]


def _check_alike(study: Study, base: Study) -> None:
    def fixed(one: Study) -> dict[str, object]:
        task = one.task
        shared = {"task.kind": task.kind, "task.targets": task.targets, "task.horizon": task.span(task.horizon)}
        return shared | {"split": one.split, "seed": one.seed, "observations": one.observations}

    for key, value in fixed(study).items():
        if value != fixed(base)[key]:
            raise RootzoneError(
                f"{study.label}: cases must be tested on the same data, so `{key}` cannot differ. Put it under `set`."
            )


def _among(samples: Samples, part: Samples) -> Bools:
    """Which samples are in `part`, which may have been made with other inputs or another step."""

    def keys(one: Samples) -> pl.Series:
        row = 0 if one.source is None else one.source
        return pl.DataFrame({"site": one.site_names.cast(pl.String), "time": one.time, "row": row}).hash_rows()

    return np.asarray(keys(samples).is_in(keys(part).implode()).to_numpy())
