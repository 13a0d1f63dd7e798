"""The models by name."""

from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from rootzone.errors import RootzoneError, suggest
from rootzone.models.auto import Auto
from rootzone.models.cnn_lstm import CnnLstm
from rootzone.models.contract import Model
from rootzone.models.naive import LastReading, Mean, Yesterday
from rootzone.models.ridge import Ridge
from rootzone.models.trees import XGBoost
from rootzone.samples.layout import Kind
from rootzone.study.section import first_problem

MODELS: dict[str, type[Model]] = {
    "auto": Auto,
    "last_reading": LastReading,
    "yesterday": Yesterday,
    "mean": Mean,
    "ridge": Ridge,
    "xgboost": XGBoost,
    "cnn_lstm": CnnLstm,
}
NAIVE = {"last_reading": "the last reading", "yesterday": "the same time yesterday", "mean": "the training mean"}


def options_of(name: str) -> tuple[str, ...]:
    return tuple(getattr(MODELS[name], "__dataclass_fields__", ()))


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
