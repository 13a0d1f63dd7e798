"""Forecast and estimate root-zone moisture, EC and ions from sensors, and know how far to trust the answer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rootzone.errors import RootzoneError

if TYPE_CHECKING:
    from rootzone.live.probing import probe
    from rootzone.web.serve import serve
    from rootzone.workflows.advise import advise
    from rootzone.workflows.check import check
    from rootzone.workflows.compare import compare
    from rootzone.workflows.demo import demo
    from rootzone.workflows.export import export
    from rootzone.workflows.extract import extract
    from rootzone.workflows.fit import fit
    from rootzone.workflows.init import init
    from rootzone.workflows.run import Run, load
    from rootzone.workflows.tidy import tidy

__all__ = [
    "RootzoneError",
    "Run",
    "advise",
    "check",
    "compare",
    "demo",
    "export",
    "extract",
    "fit",
    "init",
    "load",
    "probe",
    "serve",
    "tidy",
]
_HOMES = {"Run": "workflows.run", "load": "workflows.run", "probe": "live.probing", "serve": "web.serve"}
"""Every other verb lives in the workflow of its own name."""


def __getattr__(name: str) -> Any:
    """Import on first use, so that `rootzone --help` does not wait for the numerical libraries."""
    if name not in __all__:
        raise AttributeError(f"module 'rootzone' has no attribute '{name}'")
    return getattr(import_module(f"rootzone.{_HOMES.get(name, f'workflows.{name}')}"), name)


def __dir__() -> list[str]:
    return __all__
