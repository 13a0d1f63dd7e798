"""Capture control: a schedule, a gantry and the cameras' commands. `docs/rig.md` says how to set them up."""

from rootzone.live.capture.commands import Camera
from rootzone.live.capture.rig import Rig
from rootzone.live.capture.status import Entry, Status

__all__ = ["Camera", "Entry", "Rig", "Status"]
