"""`fit`: evaluate on held-out data, fit the final model, write the run."""

import copy
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from rootzone.errors import RootzoneError
from rootzone.models.predictor import Predictor
from rootzone.models.registry import make_model
from rootzone.progress import console, stage
from rootzone.report.findings import Findings, compared
from rootzone.report.fit_page import fit_page
from rootzone.report.page import Page, write_page
from rootzone.report.verdict import judge
from rootzone.runs.folder import REPORT, RUN_FILES, Examples, Record, write_record
from rootzone.runs.writing import check_free, staged
from rootzone.samples.arrays import mean
from rootzone.samples.dataset import Dataset, read_dataset
from rootzone.samples.doubts import Doubt, all_doubts
from rootzone.samples.sources import Data, Sources
from rootzone.scoring.intervals import Intervals
from rootzone.scoring.metrics import scores
from rootzone.study import Study, StudySource, load_study
from rootzone.study.task import Analysis, Split
from rootzone.workflows.analyses import analyse
from rootzone.workflows.evaluate import Evaluator
from rootzone.workflows.folds import plan_folds
from rootzone.workflows.run import Run

_EXAMPLES = 64
_LIBRARIES = ("rootzone", "numpy", "polars", "torch", "xgboost", "xgboost-cpu")


class NewRun(Run):
    """A run that was just fitted, and can be saved with its report."""

    def __init__(self, record: Record, page: Page) -> None:
        super().__init__(record)
        self._page = page

    def save(self, out: str | PathLike[str], *, overwrite: bool = False) -> None:
        check_free(Path(out), RUN_FILES, overwrite=overwrite)
        with staged(Path(out)) as folder:
            folder.mkdir()
            write_record(self._record, folder)
            write_page(self._page, folder / REPORT)
        self.folder = Path(out)


def fit(
    study: StudySource, out: str | PathLike[str] | None = None, *, data: Data | None = None, overwrite: bool = False
) -> NewRun:
    """Score the study's model on held-out data, then fit it on all the data.

    `study` is a study file, or its tables as a dictionary. `data` is a folder laid out as the study's paths say, or
    pandas or Polars frames by the names of the study's logs. With `out`, the run folder and its report are written.
    """
    study = load_study(study)
    _check_models(study)
    if out is not None:
        check_free(Path(out), RUN_FILES, overwrite=overwrite)
    sources = Sources(study, data)
    dataset = read_dataset(sources)
    study, doubts = dataset.study, _warn(dataset)
    samples = dataset.samples(room=max(study.analysis.lags, default=0))
    plan = plan_folds(samples, study.split, sources)
    evaluator = Evaluator(study, samples, plan.folds)
    stage(f"Training {study.model.name} on {len(samples):,} samples from {len(samples.grid.sites)} site(s)")
    evaluation = evaluator.evaluate()
    if evaluation.held_out.is_empty():
        raise RootzoneError(
            f"{study.label}: no held-out forecast has a reading to check it. Change [split], or add data."
        )
    examples = _examples(evaluator)
    analyses = analyse(evaluator, evaluation, examples)

    model = copy.deepcopy(evaluation.model)
    if study.split.refit:
        stage("Training the final model on all the data")
        model.refit(samples, study.seed)
    predictor = Predictor(model, Intervals.calibrate(evaluation.trials))

    held_out, columns = evaluation.held_out, compared(evaluation.held_out)
    metrics = pl.concat([scores(held_out, columns, by) for by in (["target"], ["site", "target"])], how="diagonal")
    metrics = metrics.select("site", pl.exclude("site")).cast({"site": pl.String, "target": pl.String})
    verdict = judge(held_out, samples.layout, plan.where, _leak_free(evaluator, sources))
    about = _about(sources) | {"verdict": verdict.headline, "details": verdict.details, "method": model.describe()}
    about["seconds"] = {"training": evaluation.training_seconds, "per_forecast": evaluation.seconds_per_forecast}
    findings = Findings(dataset, samples, plan.folds, plan.method, doubts, held_out, metrics, verdict, analyses, about)
    run = NewRun(
        Record(study, samples.layout, predictor, examples, about, metrics, held_out.lazy()), fit_page(findings)
    )
    if out is not None:
        stage("Drawing the report")
        run.save(out, overwrite=overwrite)
    return run


def _check_models(study: Study) -> None:
    try:
        if not study.task.targets:
            raise RootzoneError("there is no [task] to fit. Add one with its `kind` and `targets`.")
        if study.task.kind != "forecast":
            raise RootzoneError(f'this version fits forecasts only, not kind = "{study.task.kind}".')
        make_model(study.model.name, study.model.options, study.task.kind)
        for name in study.analysis.beside:
            make_model(name, {}, study.task.kind)
    except RootzoneError as error:
        raise RootzoneError(f"{study.label}: {error}") from None


def _warn(dataset: Dataset) -> list[Doubt]:
    doubts = all_doubts(dataset)
    if fatal := next((doubt for doubt in doubts if doubt.fatal), None):
        raise RootzoneError(fatal.message)
    for doubt in doubts:
        console().print(f"Warning: {doubt.message}", markup=False, soft_wrap=True)
    return doubts


def _examples(evaluator: Evaluator) -> Examples:
    samples, fold = evaluator.samples, evaluator.folds[-1]
    shown = samples.take(fold.test).thinned(_EXAMPLES)
    typical = mean(samples.grid.values[samples.take(fold.train).thinned(1_000_000).row], axis=0)
    return Examples(shown.batch(), shown.site_names.to_list(), typical)


def _leak_free(evaluator: Evaluator, sources: Sources) -> tuple[pl.DataFrame, str] | None:
    """A random split never stands alone: the same model is scored forward in time too."""
    if evaluator.study.split.kind != "random":
        return None
    plan = plan_folds(evaluator.samples, Split(), sources)
    study = evaluator.study.model_copy(update={"analysis": Analysis()})
    return Evaluator(study, evaluator.samples, plan.folds).evaluate().held_out, plan.where


def _about(sources: Sources) -> dict[str, Any]:
    versions = {}
    for library in _LIBRARIES:
        try:
            versions[library] = version(library)
        except PackageNotFoundError:  # XGBoost comes under either name
            continue
    return {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": versions,
        "inputs": sources.hashes(),
    }
