"""Choosing a model's options with Optuna, on validation data alone."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rootzone import watch
from rootzone.models.job import Job
from rootzone.models.naive import as_outputs
from rootzone.models.registry import MODELS
from rootzone.progress import track
from rootzone.samples.arrays import mean, spread
from rootzone.samples.splits import tuning_folds

_CHECKPOINTS = 50


def tunable(job: Job) -> dict[str, Any]:
    """The model's search space, less the options that the study sets."""
    return {name: values for name, values in MODELS[job.name].space.items() if name not in job.options}


def tuned(job: Job, trials: int, journal: Path | None = None) -> dict[str, Any]:
    """The best options that `trials` fits find. The first trial is the defaults. A `journal` lets it resume."""
    import optuna
    from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock

    if not len(job.valid):
        fold = tuning_folds(job.train, job.seed)
        if not fold.any():
            return {}
        job = replace(job, train=job.train.take(fold < fold.max()), valid=job.train.take(fold == fold.max()))
    check, space = job.valid.thinned(5000), tunable(job)
    batch, truth = check.batch(), as_outputs(check)
    scale = 1 if check.layout.classes else spread(as_outputs(job.train.thinned(5000)), (0, 1))

    def objective(trial: optuna.Trial) -> float:
        def prune(done: float, loss: float | None) -> None:
            if loss is not None and (step := round(done * _CHECKPOINTS)) not in reported:
                reported.add(step)
                trial.report(loss, step)
                if trial.should_prune():
                    raise optuna.TrialPruned

        reported: set[int] = set()
        options = {name: _suggested(trial, name, values) for name, values in space.items()}
        with watch.watching(prune):
            model = replace(job, options={**job.options, **options}).fitted()
        return float(mean(np.square((model.predict(batch) - truth) / scale), empty=np.inf))

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    storage = None
    if journal:
        journal.parent.mkdir(parents=True, exist_ok=True)
        lock = JournalFileOpenLock(str(journal))
        storage = optuna.storages.JournalStorage(JournalFileBackend(str(journal), lock))
    study = optuna.create_study(
        storage=storage, study_name="options", load_if_exists=True, pruner=optuna.pruners.MedianPruner(5, 2)
    )
    finished = sum(trial.state.is_finished() for trial in study.trials)
    if not finished:
        study.enqueue_trial({name: getattr(MODELS[job.name], name) for name in space})
    for number in track(range(finished, trials), f"Tuning {job.name}"):
        # A sampler for each trial, so that a resumed search goes on as it would have.
        study.sampler = optuna.samplers.TPESampler(seed=(job.seed + number) % 2**32)
        study.optimize(objective, 1)
        watch.report((number + 1) / trials, None)
    return study.best_params


def _suggested(trial: Any, name: str, values: list[Any] | tuple[float, float]) -> Any:
    if isinstance(values, list):
        return trial.suggest_categorical(name, values)
    return trial.suggest_float(name, *values, log=values[0] > 0 and values[1] >= 10 * values[0])
