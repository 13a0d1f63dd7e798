"""Forecast and estimate root-zone moisture, EC and ions from sensors, and know how far to trust the answer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rootzone.errors import RootzoneError

if TYPE_CHECKING:
    from rootzone.workflows.advise import advise
    from rootzone.workflows.check import check
    from rootzone.workflows.compare import compare
    from rootzone.workflows.demo import demo
    from rootzone.workflows.extract import extract
    from rootzone.workflows.fit import fit
    from rootzone.workflows.init import init
    from rootzone.workflows.run import Run, load
    from rootzone.workflows.tidy import tidy

__all__ = ["RootzoneError", "Run", "advise", "check", "compare", "demo", "extract", "fit", "init", "load", "tidy"]
_HOMES = {"Run": "run", "load": "run"}
"""Every other verb lives in the module of its own name."""


def __getattr__(name: str) -> Any:
    """Import on first use, so that `rootzone --help` does not wait for the numerical libraries."""
    if name not in __all__:
        raise AttributeError(f"module 'rootzone' has no attribute '{name}'")
    return getattr(import_module(f"rootzone.workflows.{_HOMES.get(name, name)}"), name)


def __dir__() -> list[str]:
    return __all__
