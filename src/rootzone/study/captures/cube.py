"""`kind = "cube"`: hyperspectral and multispectral images. `docs/cubes.md` describes each setting."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from rootzone.study.captures.common import Box, Captures, Pattern


def _nanometres(wavelength: float) -> float:
    if not 100 <= wavelength <= 20_000:
        raise ValueError(f"{wavelength:g} is no wavelength in nm. Write 670 for red light.")
    return wavelength


def _distinct(wavelengths: tuple[float, ...]) -> tuple[float, ...]:
    if not wavelengths or len(set(wavelengths)) < len(wavelengths):
        raise ValueError("give each band a wavelength of its own.")
    return wavelengths


def _fractions(given: Any) -> Any:
    """Checked here, as a union's own errors would speak of its first member only."""
    values = list(given.values()) if isinstance(given, dict) else given if isinstance(given, list | tuple) else [given]
    if not values or not all(isinstance(value, int | float) and 0 < value <= 1.1 for value in values):
        raise ValueError("a reflectance is a fraction, as 0.5 for 50%. Give one, a list by band, or a table by nm.")
    if isinstance(given, dict):
        try:
            return {_nanometres(float(nm)): value for nm, value in given.items()}
        except ValueError:
            raise ValueError("the keys of the table are wavelengths in nm, as in { 475 = 0.67, 840 = 0.61 }.") from None
    return given


def _window(bands: int) -> int:
    if bands and not (5 <= bands <= 201 and bands % 2):
        raise ValueError("the window is an odd number of bands from 5 to 201, or 0 for no smoothing.")
    return bands


Wavelengths = Annotated[tuple[Annotated[float, AfterValidator(_nanometres)], ...], AfterValidator(_distinct)]
Reflectance = Annotated[float | tuple[float, ...] | dict[float, float], BeforeValidator(_fractions)]
"""One for all bands; one for each, in the order of the files; or a certificate's table by nm."""


class CubeCaptures(Captures):
    references: ClassVar[tuple[str, ...]] = ("white", "dark", "panel", "masks")
    spectral: ClassVar[bool] = True

    kind: Literal["cube"]
    white: Pattern | None = None
    dark: Pattern | None = None
    panel: Pattern | None = None
    masks: Pattern | None = None

    wavelengths: Wavelengths | None = None
    """In nm, in the order of the bands or their files. They replace the files' own."""
    calibrate: bool = True
    """False keeps the camera's counts (DN) as they are stored."""
    white_reflectance: Reflectance = 1.0
    panel_reflectance: Reflectance = 1.0
    panel_box: Box | None = None
    """In the `panel` capture, where it is otherwise searched for. With no `panel`, it is in each capture itself."""
    average_lines: bool | None = None
    """Of white and dark, as suits a line scanner. By default they are, unless they have the capture's own size."""
    scale: Annotated[float, Field(gt=0)] | None = None
    """The value that means a reflectance of 1, in cubes that were calibrated elsewhere."""
    saturation: Annotated[float, Field(gt=0)] | None = None
    align: bool | None = None
    """By default, captures of up to 16 band files are aligned."""

    canopy: Literal["ndvi", "ndre", "brightness", "all"] = "ndvi"
    """How to find it, where there are no `masks`."""
    threshold: float | None = None
    """The least that canopy has of that measure: by default 0.4 for NDVI and 0.1 for NDRE."""
    otsu: bool = True
    darkest: Annotated[float, Field(ge=0, lt=1)] = 0.15
    """Near-infrared reflectance below which a pixel is backdrop, whose index is noise."""
    shade: Annotated[float, Field(ge=0, lt=1)] = 0.4
    """The same as a share of well-lit canopy's. Soil in a plant's shadow is lit through leaves, and has their index."""
    smallest: Annotated[int, Field(ge=1)] = 5
    """Pixels in a patch of canopy."""
    smoothing: Annotated[int, AfterValidator(_window)] | None = None
    """Bands in the Savitzky-Golay window. By default those in 20 nm, if they are five or more."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.white_reflectance != 1 and not self.white:
            raise ValueError("`white_reflectance` needs `white`, the pattern of the white references.")
        if self.panel_reflectance != 1 and not (self.panel or self.panel_box):
            raise ValueError("`panel_reflectance` needs `panel`, or `panel_box` for a panel in each capture.")
        if self.scale and (self.white or self.panel or self.panel_box):
            raise ValueError("`scale` is for cubes that are already calibrated. Remove it, or the references.")
        if self.canopy in {"ndvi", "ndre"} and not -1 <= (self.threshold or 0) < 1:
            raise ValueError(f"a `threshold` of {self.canopy.upper()} lies between -1 and 1.")
        if self.canopy == "brightness" and not self.otsu and self.threshold is None:
            raise ValueError('`canopy = "brightness"` needs a `threshold` when `otsu` is off.')
        return self
