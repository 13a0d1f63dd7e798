"""From a study to its samples, with the refusals and warnings that come before any training."""

from dataclasses import dataclass

from rootzone.errors import RootzoneError
from rootzone.models.registry import make_model
from rootzone.progress import console
from rootzone.samples.dataset import Dataset
from rootzone.samples.doubts import Doubt, all_doubts, refuse_fatal
from rootzone.samples.loading import read_dataset
from rootzone.samples.observed import Observed
from rootzone.samples.observed_layout import observed_layout
from rootzone.samples.samples import Samples
from rootzone.samples.sources import Sources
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
        if study.task.photo:
            raise RootzoneError("this version fits no photos.")
        if study.task.kind == "classify" and (study.analysis.lags or study.analysis.noise):
            raise RootzoneError("`lags` and `noise` are analyses of numbers. For classes, vary `history` in [compare].")
        if study.task.kind == "forecast" and (study.analysis.against or study.task.without):
            raise RootzoneError("`against` and `without` belong to estimates and classes. Remove them.")
        if not study.task.series and (study.analysis.lags or study.analysis.correlations or study.analysis.noise):
            raise RootzoneError(
                "`lags`, `correlations` and `noise` are analyses of `inputs`. Add some, or remove them."
            )
        make_model(study.model.name, study.model.options, study.task.kind)
        for name in study.analysis.beside:
            make_model(name, {}, study.task.kind)
    except RootzoneError as error:
        raise RootzoneError(f"{study.label}: {error}") from None


def prepare(sources: Sources) -> Prepared:
    dataset = read_dataset(sources)
    doubts, room = all_doubts(dataset), max(dataset.study.analysis.lags, default=0)
    refuse_fatal(doubts)
    if dataset.study.task.kind == "forecast":
        return Prepared(dataset, doubts, dataset.samples(room), None)
    observed = Observed(dataset, observed_layout(dataset))
    return Prepared(dataset, doubts, observed.samples(observed.labelled(), room), observed)
