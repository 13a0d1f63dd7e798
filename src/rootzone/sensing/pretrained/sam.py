"""SAM 2: an image is encoded once, which is slow, and then each prompt quickly gives three masks."""

import hashlib
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from logging import ERROR
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from transformers import Sam2Config, Sam2Model
from transformers.utils import logging

from rootzone import cache
from rootzone.extras import MissingExtra
from rootzone.sensing.contract import Mask, Picture

Point = tuple[float, float]
_MEAN, _SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
"""ImageNet's, with which every SAM 2 was trained."""
_OUTSIDE, _INSIDE, _CORNERS = 0, 1, (2, 3)
"""SAM's labels of points."""
_CERTAIN = 8.0
"""About the logit that SAM gives the middle of its own masks."""
_KEPT = 64
"""Encodings in the cache. Each takes 8 or 16 MB."""
_LOADING = threading.Lock()


class MissingModel(MissingExtra):
    """Like a missing library it is no fault of one file, so a batch stops at it."""


@dataclass(frozen=True)
class _Sam:
    network: Any
    device: torch.device
    precision: torch.dtype
    positions: torch.Tensor
    """The same for every image and prompt."""


@dataclass(frozen=True)
class Encoding:
    sam: _Sam
    features: list[torch.Tensor]
    """From fine to coarse."""
    shape: tuple[int, int]

    def masks(
        self,
        inside: Sequence[Point],
        outside: Sequence[Point] = (),
        box: tuple[float, float, float, float] | None = None,
        previous: Mask | None = None,
        several: bool = True,
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Logits [3 or 1, 256, 256] that span the whole image, and the IoU that the model expects of each.

        Points are x and y of pixels, and the box is x, y, width and height. `previous` is a mask to start from.
        """
        sam = self.sam
        corners = [(box[0], box[1]), (box[0] + box[2], box[1] + box[3])] if box else []
        kinds = [*_CORNERS[: len(corners)], *[_INSIDE] * len(inside), *[_OUTSIDE] * len(outside)]
        points = np.array([*corners, *((x + 0.5, y + 0.5) for x, y in (*inside, *outside))])
        # The network adds half of one of its own pixels.
        points = points * sam.network.prompt_encoder.input_image_size / self.shape[::-1] - 0.5
        with torch.inference_mode():
            sparse, dense = sam.network.prompt_encoder(
                input_points=torch.tensor(points[None, None], dtype=torch.float32, device=sam.device),
                input_labels=torch.tensor([[kinds]], device=sam.device),
                input_boxes=None,
                input_masks=None if previous is None else self._as_logits(previous),
            )
            logits, scores, *_ = sam.network.mask_decoder(
                image_embeddings=self.features[-1],
                image_positional_embeddings=sam.positions,
                sparse_prompt_embeddings=sparse.to(sam.precision),
                dense_prompt_embeddings=(dense[..., :1, :1] if previous is None else dense).to(sam.precision),
                multimask_output=several,
                high_resolution_features=self.features[:-1],
            )
        return logits[0, 0].float().cpu().numpy(), scores[0, 0].float().cpu().numpy()

    def _as_logits(self, mask: Mask) -> torch.Tensor:
        size = tuple(self.sam.network.prompt_encoder.mask_input_size)
        share = cv2.resize(mask.astype(np.float32), size, interpolation=cv2.INTER_LINEAR)
        return _CERTAIN * (2 * torch.tensor(share[None, None], device=self.sam.device) - 1)


def encode(picture: Picture, model: str, keep_as: object = None) -> Encoding:
    """`model` is a name on the hub, or a folder. Given what identifies it, the last encodings are kept in the cache."""
    with _LOADING:
        sam = _loaded(model)
    shape = picture.shape[0], picture.shape[1]
    if keep_as is None:
        return Encoding(sam, _features(sam, picture), shape)
    content = hashlib.sha256(picture.tobytes()).hexdigest()
    entry = cache.entry("encodings", content, shape, keep_as, sam.precision, cache.code("sensing/pretrained"))
    with suppress(OSError, SafetensorError):
        known = safetensors.torch.load(entry.read_bytes())
        return Encoding(sam, [known[level].to(sam.device) for level in sorted(known)], shape)
    features = _features(sam, picture)
    with suppress(OSError):  # a full disk, or another process that is tidying too
        cache.keep(entry, safetensors.torch.save({str(i): level.cpu() for i, level in enumerate(features)}))
        for old in sorted(entry.parents[1].glob("*/*"), key=lambda file: file.stat().st_mtime)[:-_KEPT]:
            old.unlink()
    return Encoding(sam, features, shape)


def _features(sam: _Sam, picture: Picture) -> list[torch.Tensor]:
    side = sam.network.prompt_encoder.input_image_size
    pixels = torch.tensor(picture.transpose(2, 0, 1)[None].copy(), dtype=torch.float32, device=sam.device) / 255
    pixels = torch.nn.functional.interpolate(pixels, (side, side), mode="bilinear", antialias=True)
    mean, spread = (torch.tensor(values, device=sam.device)[:, None, None] for values in (_MEAN, _SPREAD))
    with torch.inference_mode(), torch.autocast(sam.device.type, sam.precision, sam.precision != torch.float32):
        levels = sam.network.get_image_embeddings((pixels - mean) / spread)
    return [level.to(sam.precision).contiguous() for level in levels]


@lru_cache(maxsize=1)
def _loaded(model: str) -> _Sam:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network, precision = _network(model).eval().to(device), _precision(device)
    network.mask_decoder.to(precision)
    with torch.inference_mode():
        return _Sam(network, device, precision, network.get_image_wide_positional_embeddings().to(precision))


def _precision(device: torch.device) -> torch.dtype:
    """SAM 2 was trained in bfloat16, which halves the time where the hardware has it and is far slower elsewhere."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.bfloat16 if native else torch.float32


def _network(model: str) -> Any:
    folder = Path(model).expanduser()
    if folder.is_dir():
        source, attempts = str(folder), [True]
    elif re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model):
        # A model that is here already must load with no network, and without waiting for one.
        source, attempts = model, [True, False]
    else:
        raise MissingModel(f"`model`: '{model}' is no folder, and no name such as 'owner/model'. Check its spelling.")
    for local in attempts:
        try:
            with _quietly():
                return _read(source, local)
        except Exception as error:  # the hub, its HTTP library and the decoders each have their own
            reason = str(error).strip().partition("\n")[0].rstrip(".")
    if folder.is_dir():
        raise MissingModel(
            f"{folder}: this SAM 2 model cannot be loaded ({reason}). It needs the config.json and model.safetensors "
            "of the model's page."
        )
    raise MissingModel(
        f"`model`: '{model}' is no folder here, and could not be downloaded ({reason}). Check the name and the "
        'connection, set `model` to a folder with a copy, or use `propose = "watershed"`, which needs none.'
    )


def _read(source: str, local: bool) -> Any:
    given, _ = Sam2Config.get_config_dict(source, local_files_only=local)
    # Any other model would load too, as a SAM 2 of random weights.
    if given.get("model_type") not in {"sam2", "sam2_video"}:
        raise ValueError(f"its type is '{given['model_type']}'" if "model_type" in given else "it has no config.json")
    loaded: Any = Sam2Model.from_pretrained(
        source, local_files_only=local, use_safetensors=True, dtype=torch.float32, output_loading_info=True
    )
    network, found = loaded
    if found["missing_keys"]:
        raise ValueError(f"{len(found['missing_keys'])} of its weights are missing")
    return network


@contextmanager
def _quietly() -> Iterator[None]:
    """The published models are for video too, and transformers warns of the parts that images do not use."""
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity(ERROR)
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()  # type: ignore[no-untyped-call]
