"""The optional analyses of `[analysis]`, on the same folds as the evaluation."""

from functools import partial

import numpy as np
import polars as pl

from rootzone.analysis.attribution import attribute
from rootzone.analysis.correlation import correlations
from rootzone.analysis.noise import with_noise
from rootzone.models.contract import Model
from rootzone.models.predictor import Predictor
from rootzone.models.registry import options_of
from rootzone.progress import track
from rootzone.report.findings import Analyses
from rootzone.runs.examples import Examples
from rootzone.samples.arrays import Floats, spread
from rootzone.samples.batch import Batch
from rootzone.samples.clock import DAY
from rootzone.samples.observed import Observed
from rootzone.scoring.metrics import scores
from rootzone.workflows.evaluate import Evaluation, Evaluator, declared_values, inference_seconds, scored
from rootzone.workflows.season import in_hindsight, regular, spans
from rootzone.workflows.tables import long_table

_SEASON_SITES = 6
_ANCHORED = ("auto", "chemistry", "ec_scaled", "last_reading")


def analyse(evaluator: Evaluator, evaluation: Evaluation, examples: Examples) -> Analyses:
    asked, leads = evaluator.study.analysis, evaluator.samples.layout.leads
    return Analyses(
        timings=_timings(evaluator, evaluation),
        correlations=correlations(evaluator.samples) if asked.correlations else None,
        attribution=attribute(evaluation.models[-1], examples.batch, examples.typical, leads)
        if asked.attribution
        else None,
        noise=_noise(evaluator) if asked.noise else None,
        lags=_lags(evaluator) if asked.lags else None,
    )


def season(predictor: Predictor, observed: Observed) -> pl.DataFrame:
    """The first sites' daily estimates in both views, and their observations."""
    every = regular(observed, DAY * (1 + max(last - first for _, first, last in spans(observed)) // (400 * DAY)))
    shown = np.unique(observed.labelled().site)[:_SEASON_SITES]
    at, known = (moments.take(np.isin(moments.site, shown)) for moments in (every, observed.labelled()))
    past, labelled = observed.samples(at), observed.samples(known)
    hindsight = in_hindsight(predictor, observed, observed.samples(at, hindsight=True))["value"]
    tables = [
        long_table(past, predictor.answers(past) | {"hindsight": hindsight}),
        long_table(labelled, {"measured": observed.layout.declared(labelled.labels())}),
    ]
    table = pl.concat(tables, how="diagonal").drop("origin", "lead", "sample")
    # Before its first analysis a site's estimate is a guess, whose wide interval would flatten the chart.
    began = pl.col("time") >= pl.col("time").filter(pl.col("measured").is_not_null()).min().over("site")
    return table.filter(began) if observed.data.study.model.name in _ANCHORED and observed.layout.earlier else table


def _plain(model: Model, batch: Batch) -> dict[str, Floats]:
    return {"value": declared_values(model, batch)}


def _noisy(model: Model, deviation: Floats, rng: np.random.Generator, batch: Batch) -> dict[str, Floats]:
    return _plain(model, with_noise(batch, deviation, rng))


def _noise(evaluator: Evaluator) -> pl.DataFrame:
    """Scores by noise level and target. Every level scales the same draws, so the levels differ by nothing else."""
    tables = []
    for fold in evaluator.folds:
        job = evaluator.job(fold)
        model, deviation = job.fitted(evaluator.done), spread(job.train.grid.values[job.train.row], axis=0)
        for level in track(sorted({0.0, *evaluator.study.analysis.noise}), "Adding noise"):
            answer = partial(_noisy, model, level * deviation, np.random.default_rng(evaluator.study.seed))
            tables.append(scored(evaluator.tested(fold), answer).with_columns(noise=level))
    return scores(pl.concat(tables), ["value"], ["noise", "target"]).drop("model")


def _lags(evaluator: Evaluator) -> pl.DataFrame:
    """Scores by length of history, site and target: on the test set, and on the validation set of untested sites."""
    tables = []
    for lags in track(sorted(set(evaluator.study.analysis.lags)), "Sweeping lags"):
        for fold in evaluator.folds:
            job = evaluator.job(fold, history=lags)
            parts = {"validation": job.valid.thinned(5000), "test": evaluator.tested(fold).with_history(lags)}
            for part, samples in parts.items():
                if not len(samples):
                    continue
                table = scored(samples, partial(_plain, job.fitted(evaluator.done)))
                tables.append(table.with_columns(lags=lags, part=pl.lit(part)))
    return scores(pl.concat(tables), ["value"], ["part", "site", "lags", "target"]).drop("model")


def _timings(evaluator: Evaluator, evaluation: Evaluation) -> dict[str, tuple[float, float] | None]:
    """By device: seconds to train, and per forecast. None for a device that was asked for and is not there."""
    study, own = evaluator.study, (evaluation.training_seconds, evaluation.seconds_per_forecast)
    if "device" not in options_of(study.model.name):
        return {"CPU": own}
    from rootzone.models.networks.trainer import device_named

    names = {"cpu": "CPU", "cuda": "GPU"}
    used = device_named(study.model.options.get("device", "auto")).type
    timings: dict[str, tuple[float, float] | None] = {names[used]: own}
    if study.analysis.devices and device_named("auto").type == "cpu":
        timings["GPU"] = None
    elif study.analysis.devices:
        (other,) = names.keys() - {used}
        job = evaluator.job(evaluator.folds[-1], device=other)
        speed = inference_seconds(job.fitted(evaluator.done), evaluator.tested(evaluator.folds[-1]))
        timings[names[other]] = evaluator.done[job.key].seconds, speed
    return timings
