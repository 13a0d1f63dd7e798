"""The sensors of a rig, checked against the study before anything moves."""

from collections.abc import Mapping

from rootzone.errors import RootzoneError, suggest
from rootzone.live.capture.commands import Camera, Sensor
from rootzone.live.capture.files import check_apart, destination
from rootzone.live.context import Context
from rootzone.study.live.capture import CaptureControl, Command


def sensors_of(
    settings: CaptureControl, context: Context, cameras: Mapping[str, Camera], sites: tuple[str, ...]
) -> list[Sensor]:
    study = context.study
    triggers: dict[str, Command | Camera] = {**settings.commands, **cameras}
    if not triggers:
        raise RootzoneError('`live.capture` has no `commands`. Add one, such as thermal.run = ["snap", "{file}"].')
    for name in sorted(triggers.keys() - study.captures.keys()):
        cure = suggest(name, study.captures) if study.captures else "Add that table, with its `kind` and `path`."
        raise RootzoneError(f"`live.capture.commands.{name}`: {study.label} has no [captures.{name}]. {cure}")
    sensors = [Sensor(destination(study, name, context.home), one, context.home) for name, one in triggers.items()]
    for sensor in sensors:
        sensor.destination.check(sites)
    check_apart([sensor.destination for sensor in sensors], sites[0])
    return sensors
