"""From a study to its samples, with the refusals and warnings that come before any training."""

from dataclasses import dataclass, replace

from rootzone.errors import RootzoneError
from rootzone.models.registry import make_model
from rootzone.progress import console
from rootzone.samples.dataset import Dataset
from rootzone.samples.doubts import Doubt, all_doubts, refuse_fatal
from rootzone.samples.layout import NEIGHBOURS
from rootzone.samples.loading import read_dataset
from rootzone.samples.observed import Observed
from rootzone.samples.observed_layout import observed_layout
from rootzone.samples.samples import Samples
from rootzone.samples.sources import Sources
from rootzone.samples.usable import usable
from rootzone.study import Study


@dataclass(frozen=True)
class Prepared:
    dataset: Dataset
    doubts: list[Doubt]
    samples: Samples
    observed: Observed | None
    """None for a forecast."""

    def warn(self) -> None:
        for doubt in self.doubts:
            console().print(f"Warning: {doubt.message}", markup=False, soft_wrap=True)


def check_models(study: Study) -> None:
    try:
        if not study.task.targets:
            raise RootzoneError("there is no [task] to fit. Add one with its `kind` and `targets`.")
        if study.task.kind == "classify" and (study.analysis.lags or study.analysis.noise):
            raise RootzoneError("`lags` and `noise` are analyses of numbers. For classes, vary `history` in [compare].")
        if study.task.kind == "forecast" and (study.analysis.against or study.task.without):
            raise RootzoneError("`against` and `without` belong to estimates and classes. Remove them.")
        if not study.task.series and (study.analysis.lags or study.analysis.correlations or study.analysis.noise):
            raise RootzoneError(
                "`lags`, `correlations` and `noise` are analyses of `inputs`. Add some, or remove them."
            )
        make_model(study.model.name, study.model.options, study.task.kind)
        if reads_pixels(study) and study.split.final == "ensemble":
            raise RootzoneError('a run keeps one backbone. Set fine_epochs = 0, or final = "last" under [split].')
        for name in study.analysis.beside:
            make_model(name, {}, study.task.kind)
    except RootzoneError as error:
        raise RootzoneError(f"{study.label}: {error}") from None


def reads_pixels(study: Study) -> bool:
    chosen = [(study.model.name, study.model.options), *((name, {}) for name in study.analysis.beside)]
    return bool(study.task.photo) and any(make_model(*one, study.task.kind).reads_pixels for one in chosen)


def prepare(sources: Sources, dataset: Dataset | None = None) -> Prepared:
    """`dataset` is the study's data, if that has been read already."""
    dataset = dataset or read_dataset(sources)
    doubts, room = all_doubts(dataset), max(dataset.study.analysis.lags, default=0)
    refuse_fatal(doubts)
    if dataset.study.task.kind == "forecast":
        return Prepared(dataset, doubts, dataset.samples(room), None)
    observed = Observed(dataset, observed_layout(dataset), pixels=reads_pixels(sources.study))
    samples, left_out = usable(observed.samples(observed.labelled(), room), dataset)
    doubts += [Doubt(f"{count:,} row(s) were left out: {why}.") for why, count in left_out.items() if count]
    if NEIGHBOURS in samples.layout.sources and not dataset.study.task.neighbours:  # so that a saved run reads them
        task = dataset.study.task.model_copy(update={"neighbours": True})
        dataset = replace(dataset, study=dataset.study.model_copy(update={"task": task}))
    return Prepared(dataset, doubts, samples, observed)
