"""The optional analyses of `[analysis]`, on the same folds as the evaluation."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from rootzone.analysis.attribution import attribute
from rootzone.analysis.correlation import correlations
from rootzone.analysis.noise import with_noise
from rootzone.analysis.onset import IRRIGATION, around_onsets
from rootzone.analysis.permutation import permutation_importance
from rootzone.analysis.spectra import band_table
from rootzone.analysis.worth import Worth, subsets, worth
from rootzone.models.contract import Model
from rootzone.models.fusion.model import FusionModel
from rootzone.models.predictor import Predictor
from rootzone.models.registry import options_of
from rootzone.progress import stage, track
from rootzone.report.findings import Analyses
from rootzone.runs.examples import Examples
from rootzone.samples.arrays import Floats, spread
from rootzone.samples.batch import Batch
from rootzone.samples.clock import DAY
from rootzone.samples.dataset import Dataset
from rootzone.samples.layout import NEIGHBOURS, Sensor
from rootzone.samples.observed import Observed
from rootzone.samples.timeline import timelines
from rootzone.samples.variables import column_of
from rootzone.scoring.metrics import scores
from rootzone.workflows.attention import attended
from rootzone.workflows.evaluate import Evaluation, Evaluator, inference_seconds, plain, scored
from rootzone.workflows.prepare import Prepared
from rootzone.workflows.season import in_hindsight, regular, spans
from rootzone.workflows.tables import long_table

_SEASON_SITES = 6
_ANCHORED = ("auto", "chemistry", "ec_scaled", "last_reading")


def analyse(evaluator: Evaluator, evaluation: Evaluation, examples: Examples, ready: Prepared) -> Analyses:
    asked, layout, against = evaluator.study.analysis, evaluator.samples.layout, evaluator.study.against
    rivals = (
        any(sensor.name not in {"features", NEIGHBOURS} for sensor in layout.sensors)
        if asked.sensors is None
        else asked.sensors
    )
    observed, model, test = ready.observed, evaluation.models[-1], evaluator.tested(evaluator.folds[-1])
    return Analyses(
        permutation=permutation_importance(model, test) if asked.permutation else None,
        onset=_onset(ready.dataset) if asked.onset else None,
        attended=attended(model, test, examples.typical, observed)
        if observed and isinstance(model, FusionModel)
        else None,
        cost=model.cost(layout) if isinstance(model, FusionModel) else None,
        screened=_screened(observed) if observed else None,
        timings=_timings(evaluator, evaluation),
        correlations=correlations(evaluator.samples) if asked.correlations else None,
        attribution=attribute(evaluation.models[-1], examples.batch, examples.typical, layout.leads)
        if asked.attribution
        else None,
        noise=_noise(evaluator) if asked.noise else None,
        lags=_lags(evaluator) if asked.lags else None,
        worth=_worth(evaluator, evaluation.held_out) if rivals and len(layout.sources) > 1 else None,
        bands=band_table(evaluator.samples) if "spectrum" in layout.sources else None,
        against=_against(against, observed, evaluation.held_out) if observed and against else None,
    )


def _onset(data: Dataset) -> pl.DataFrame | None:
    """None where no input is irrigation, or no target is logged."""
    study, logged = data.study, {name for log in data.logs for name in log.channels}
    water = [name for name in study.task.inputs if study.quantity(name) in IRRIGATION][:1]
    targets = [name for name in study.task.targets if logged & {*study.needed((name,))}]
    found = around_onsets(timelines(data, [*water, *targets]), data.clock) if water and targets else pl.DataFrame()
    return found if len(found) else None


def _screened(observed: Observed) -> tuple[pl.DataFrame, bytes] | None:
    if not (album := observed.album):
        return None
    from rootzone.sensing.contact import PER_SHEET, contact_sheet

    rows = observed.labelled().row
    faulty = {album.paths[row]: (row, fault) for row, fault in zip(rows, album.faults(rows), strict=True) if fault}
    if not faulty:
        return None
    table = pl.DataFrame(
        [(path and path.name, fault) for path, (_, fault) in faulty.items()], ["photo", "why"], orient="row"
    )
    pictures = observed.thumbnails(np.array([row for row, _ in faulty.values()][:PER_SHEET]))
    return table, contact_sheet(
        [(picture, name, False) for picture, name in zip(pictures, table["photo"], strict=False)]
    )


def _worth(evaluator: Evaluator, held_out: pl.DataFrame) -> Worth:
    stage("Scoring again with fewer inputs")
    answers = {}
    for sources in track(list(subsets(evaluator.samples.layout)), "Leaving inputs out"):
        fewer = replace(evaluator, samples=evaluator.samples.only(sources))
        tables = [scored(fewer.tested(fold), partial(plain, fewer.job(fold).fitted())) for fold in fewer.folds]
        answers[sources] = pl.concat(tables)["value"]
    return worth(held_out, answers, evaluator.samples.layout)


def _against(names: tuple[str, ...], observed: Observed, held_out: pl.DataFrame) -> pl.DataFrame:
    columns = tuple(column_of(name, observed.data.study.variable(name)) for name in names)
    readings = observed.block(Sensor("", "features", columns), observed.at(held_out["sample"].to_numpy())).values
    return pl.concat(
        held_out.with_columns(
            measurement=pl.lit(c.title), reading=pl.Series((own - c.offset) / c.scale, nan_to_null=True)
        )
        for c, own in zip(columns, readings.T, strict=True)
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


def _noisy(model: Model, deviation: Floats, rng: np.random.Generator, batch: Batch) -> dict[str, Floats]:
    return plain(model, with_noise(batch, deviation, rng))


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
                table = scored(samples, partial(plain, job.fitted(evaluator.done)))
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
