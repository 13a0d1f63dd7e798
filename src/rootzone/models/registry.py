"""The models by name."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from pydantic import TypeAdapter, ValidationError

from rootzone.errors import RootzoneError, suggest
from rootzone.models.auto import Auto
from rootzone.models.chemistry.evidence import has_ec
from rootzone.models.chemistry.model import Chemistry, EcScaled
from rootzone.models.chemometrics import named
from rootzone.models.cnn_lstm import CnnLstm
from rootzone.models.contract import Model
from rootzone.models.fusion.named import Cnn, Lstm, LstmAttention, MmCapNet, SpecAttenLstm
from rootzone.models.multitask import Mlp, MultitaskLstm
from rootzone.models.naive import LastReading, Mean, NeighboursMean, Yesterday
from rootzone.models.ridge import Ridge
from rootzone.models.trees import FlatXGBoost, XGBoost
from rootzone.samples.layout import NEIGHBOURS, Kind, Layout
from rootzone.study.section import first_problem

MODELS: dict[str, type[Model]] = {
    "auto": Auto,
    "last_reading": LastReading,
    "yesterday": Yesterday,
    "mean": Mean,
    "neighbours": NeighboursMean,
    "ec_scaled": EcScaled,
    "chemistry": Chemistry,
    "ridge": Ridge,
    "xgboost": XGBoost,
    "xgboost_flat": FlatXGBoost,
    "pls": named.Pls,
    "kelm": named.Kelm,
    "mk_elm": named.MkElm,
    "svm": named.Svm,
    "random_forest": named.RandomForest,
    "knn": named.Knn,
    "cnn_lstm": CnnLstm,
    "multitask_lstm": MultitaskLstm,
    "mlp": Mlp,
    "cnn_1d": Cnn,
    "lstm": Lstm,
    "lstm_attention": LstmAttention,
    "specatten_lstm": SpecAttenLstm,
    "mm_capnet": MmCapNet,
}
NAIVE = {"last_reading": "the last reading", "yesterday": "the same time yesterday", "mean": "the training mean"}
NAIVE |= {"ec_scaled": "the last analysis scaled by EC", "neighbours": "the neighbours' mean"}


def naive_for(layout: Layout) -> list[str]:
    """The naive answers that a task's scores stand beside. The verdict is against the first."""
    if layout.kind == "forecast":
        return ["last_reading", "yesterday", "mean"]
    return (
        ["ec_scaled"] * has_ec(layout)
        + ["last_reading"] * bool(layout.kind == "estimate" and layout.earlier)
        + ["neighbours"] * (NEIGHBOURS in layout.sources)
        + ["mean"]
    )


def options_of(name: str) -> tuple[str, ...]:
    return tuple(field.name for field in fields(MODELS[name]))  # type: ignore[arg-type]


def make_model(name: str, options: Mapping[str, Any], kind: Kind) -> Model:
    if name not in MODELS:
        raise RootzoneError(f"there is no model '{name}'. {suggest(name, MODELS)}")
    if kind not in MODELS[name].kinds:
        able = ", ".join(other for other, model in MODELS.items() if kind in model.kinds)
        raise RootzoneError(f"model '{name}' cannot {kind}. Choose from: {able}.")
    for key in options.keys() - set(options_of(name)):
        cure = suggest(key, options_of(name)) if options_of(name) else "It has none: remove the key."
        raise RootzoneError(f"`model`: '{name}' has no option '{key}'. {cure}")
    if not options:
        return MODELS[name]()
    try:
        return TypeAdapter(MODELS[name]).validate_python(dict(options))
    except ValidationError as error:
        raise RootzoneError(first_problem(error, "model")) from None
