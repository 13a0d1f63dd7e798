"""The change networks' weights and forward pass, written once for NumPy arrays and torch tensors.

Every weight has a leading axis of members, so the whole ensemble runs in one batched product per layer.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from rootzone.models.change.features import Inputs
from rootzone.models.contract import State
from rootzone.samples.layout import Layout

HIDDEN = ("context_1", "context_2", "ahead_1", "ahead_2", "soak_1", "soak_2")
_WIDTH, _SOAK_WIDTH = 32, 16


class Operations(NamedTuple):
    """What the two libraries spell differently."""

    affine: Callable[[Any, Any, Any], Any]
    """x [member or none, row, in], weight [member, in, out], bias [member, 1, out]"""
    relu: Callable[[Any], Any]
    """May work in place."""
    tanh: Callable[[Any], Any]


def _affine(x: Any, weight: Any, bias: Any) -> Any:
    y = x @ weight
    y += bias
    return y


NUMPY = Operations(_affine, lambda x: np.maximum(x, 0, out=x), np.tanh)


def initial(inputs: Inputs, layout: Layout, members: int, rng: np.random.Generator) -> State:
    """Random weights whose forecast is close to the last reading."""
    layers = {
        "context_1": (inputs.context.shape[-1], _WIDTH, 1.0),
        "context_2": (_WIDTH, _WIDTH, 0.5),
        "ahead_1": (inputs.ahead.shape[-1], _WIDTH, 1.0),
        "ahead_2": (_WIDTH, _WIDTH, 1.0),
        "mix": (_WIDTH, inputs.paths.shape[-1], 0.02),
        "own": (_WIDTH, 1, 0.02),
    }
    weights: State = {}
    if curves := inputs.wettings.shape[-1]:
        layers["soak_1"] = (inputs.soak.shape[-1], _SOAK_WIDTH, 1.0)
        layers["soak_2"] = (_SOAK_WIDTH, _SOAK_WIDTH, 1.0)
        layers["share"] = (_SOAK_WIDTH, curves, 0.02)
        # Water raises a water content. What it does to anything else, and in which direction, has to be learned.
        gains = [[float(target.quantity == "water_content")] for target in layout.targets]
        weights["gain"] = np.tile(np.array(gains, dtype=np.float32), (members, 1, 1))
    for name, (fan_in, fan_out, size) in layers.items():
        weights[name] = rng.normal(0, size / np.sqrt(fan_in), (members, fan_in, fan_out)).astype(np.float32)
        weights[f"{name}_bias"] = np.zeros((members, 1, fan_out), dtype=np.float32)
    return weights


def forward(weights: Mapping[str, Any], inputs: Inputs, ops: Operations) -> Any:
    """[member, row, lead] the change from the last reading, in the task's units of change.

    One network reads the window and the lead, and gives a weight to each simple path and a term of its own, all on
    the window's scale. Water acts however calm the window was, so a second, smaller network adds it unscaled.
    """
    rows, leads, _ = inputs.ahead.shape

    def layer(name: str, x: Any) -> Any:
        return ops.affine(x, weights[name], weights[f"{name}_bias"])

    def by_lead(x: Any) -> Any:
        return x.reshape(len(x), rows, leads, -1)

    context = layer("context_2", ops.relu(layer("context_1", inputs.context)))
    hidden = by_lead(layer("ahead_1", inputs.ahead.reshape(rows * leads, -1))) + context[:, :, None]
    hidden = ops.relu(layer("ahead_2", ops.relu(hidden).reshape(len(hidden), rows * leads, -1)))
    mixed = (by_lead(layer("mix", hidden)) * inputs.paths).sum(-1)
    change = (0.3 * mixed + by_lead(layer("own", hidden))[..., 0]) * inputs.scale
    if "gain" not in weights:
        return change
    soak = ops.relu(layer("soak_2", ops.relu(layer("soak_1", inputs.soak.reshape(rows * leads, -1)))))
    shares = (1 + ops.tanh(1.5 * by_lead(layer("share", soak)) - 1)) / 2
    return change + (shares * inputs.wettings).sum(-1) * (inputs.target @ weights["gain"])
