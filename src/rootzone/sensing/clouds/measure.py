"""One capture's frames to the heights of its plants."""

import numpy as np

from rootzone.errors import RootzoneError
from rootzone.read.clouds import Points
from rootzone.sensing.clouds import clusters
from rootzone.sensing.clouds.geometry import Indices, Plane, size_of, thinned
from rootzone.sensing.clouds.ground import fit_ground, levelled, lowest, scatter
from rootzone.sensing.clouds.picture import views
from rootzone.sensing.clouds.scene import axes_of, load
from rootzone.sensing.contract import WHOLE, Capture, Measured, Plant
from rootzone.study.captures.cloud import CloudCaptures

TRAITS = {"height": "above the pot, m", "width": "of the plant, m", "points": "points on the plant"}

_USUAL_HEIGHTS, _ABSURD_HEIGHT = (0.01, 2.5), 15
_WIDEST_GAP = 0.5
_MOST_PLANTS = 1000


def measure(capture: Capture, settings: CloudCaptures) -> Measured:
    points, notes = load(capture, settings)
    try:
        return _measured(points, settings, notes)
    except RootzoneError as error:
        raise RootzoneError(f"{capture.files[0]}: {error}") from error


def _measured(points: Points, settings: CloudCaptures, notes: list[str]) -> Measured:
    voxel = settings.voxel or min(size_of(points) / 200, 0.01, (settings.distance or np.inf) / 2)
    points, which = thinned(points, voxel)
    counts = np.bincount(which)
    plane, doubt = _ground(points, settings)
    # Leaves hide a pot's rim unevenly, and pots touch where plants do not, so the pots are cut off.
    floor = settings.pot_height + (max(4 * plane.noise, 2 * voxel) if plane else 0)
    if plane is None:
        body = clusters.solid(points, settings.distance or clusters.usual_distance(points, voxel))
        plane = lowest(points[body] if len(body) else points)
    points = levelled(points, plane)
    raised = np.flatnonzero((points[:, 2] >= floor) & (points[:, 2] <= (settings.max_height or np.inf)))
    # With no plant the raised points are all strays, and their spacing would make one of them.
    usual = min(clusters.usual_distance(points[raised], voxel), 4 * clusters.usual_distance(points, voxel))
    distance = settings.distance or usual
    kept = raised[clusters.solid(points[raised], distance)]
    members = {name: kept[part] for name, part in _named(points[kept], distance, plane, settings).items()}
    noise = scatter(points[np.abs(points[:, 2]) < 3 * plane.noise])
    plants = {
        name: _plant(points[part], int(counts[part].sum()), noise, settings, notes + doubt)
        for name, part in members.items()
    }
    heights = {name: plant.traits["height"] for name, plant in plants.items()}
    return Measured(plants, views(points, members, heights, settings))


def _ground(points: Points, settings: CloudCaptures) -> tuple[Plane | None, list[str]]:
    if settings.ground == "lowest":
        return None, []
    ground = fit_ground(points)
    if ground.rival is None:
        absent = 'no ground was found, so heights are from the lowest point; if that is right, set `ground = "lowest"`'
        return ground.plane, [] if ground.plane else [absent]
    nearest = int(np.abs(ground.rival).argmax())
    axis = axes_of(settings.up)[nearest]
    up = ("-" if (ground.rival[nearest] < 0) != ("-" in axis) else "") + axis[-1]
    if ground.plane:
        return ground.plane, [f'a larger surface than the ground would have `up = "{up}"`'] if up != settings.up else []
    if up == settings.up:
        raise RootzoneError("its largest surface is too steep for ground, or has much below it. Level it, or crop it.")
    raise RootzoneError(
        f'with `up = "{settings.up}"` nothing stands on level ground. By its largest surface, set `up = "{up}"`; '
        'or if that is a wall and no ground is in view, `ground = "lowest"`.'
    )


def _named(points: Points, distance: float, ground: Plane, settings: CloudCaptures) -> dict[str, Indices]:
    if settings.regions:
        flat = points[:, :2]
        return {
            name: np.flatnonzero(((flat >= (x, y)) & (flat < (x + across, y + along))).all(axis=1))
            for name, (x, y, across, along) in settings.regions.items()
        }
    found = clusters.plants_among(points, distance)
    if not found:
        return {WHOLE: np.empty(0, np.intp)}
    if settings.plants == "all":
        if len(found) > _MOST_PLANTS:
            raise RootzoneError(f"it falls into {len(found):,} plants. Raise `distance`, or give `regions`.")
        order = clusters.in_rows([points[part] for part in found])
        return {str(number): found[which] for number, which in enumerate(order, 1)}
    away = [np.linalg.norm(np.median(points[part, :2], axis=0) - ground.point[:2]) for part in found]
    nearest = found[int(np.argmin(away))]
    # A leaf whose stalk was missed can be nearer to the middle than its plant is.
    beside = [part for part in found if _reaches(points[part], points[nearest]) and len(part) > 5 * len(nearest)]
    return {WHOLE: max(beside, key=len, default=nearest)}


def _reaches(plant: Points, piece: Points) -> bool:
    middle = np.median(piece[:, :2], axis=0)
    return bool(((middle > plant[:, :2].min(axis=0)) & (middle < plant[:, :2].max(axis=0))).all())


def _plant(points: Points, count: int, noise: float, settings: CloudCaptures, notes: list[str]) -> Plant:
    if len(points) < clusters.NEIGHBOURS:
        keys = "`pot_height`, `unit`" + (" and the region" if settings.regions else " and `up`")
        note = "; ".join([f"no plant stands here; if one should, check {keys}", *notes])
        return Plant(dict.fromkeys(("height", "width", "points"), np.nan), note=note)
    top, notes = clusters.top(points, noise), list(notes)
    if settings.max_height:
        if top > 0.95 * settings.max_height - 3 * noise:
            notes.append("it reaches `max_height`, and may be taller")
    elif top > _ABSURD_HEIGHT:
        raise RootzoneError(
            f'with `unit = "{settings.unit}"` a plant is {top:.0f} m tall. Set `unit` to that of the file, '
            "or `max_height` if this is right."
        )
    elif top > _USUAL_HEIGHTS[1]:
        notes.append(f"{top:.1f} m is very tall; check `unit`, or set `max_height`")
    if top < _USUAL_HEIGHTS[0]:
        notes.append(f"{top * 1000:.1f} mm is very short; check `unit`")
    if (gap := np.diff(np.sort(points[:, 2])).max()) > _WIDEST_GAP:
        notes.append(f"its top hangs {gap:.1f} m above the rest; if that is no plant, set `max_height`")
    traits = {"height": top - settings.pot_height, "width": clusters.width(points), "points": float(count)}
    return Plant(traits, note="; ".join(notes) or None)
