"""Reading all that a study names: logs, observations and captures."""

from dataclasses import replace

from rootzone.errors import RootzoneError, suggest
from rootzone.progress import track
from rootzone.samples.breaks import read_breaks
from rootzone.samples.captures.measuring import Result
from rootzone.samples.captures.sheet import capture_sheet, measure_all
from rootzone.samples.clock import HOUR, micros
from rootzone.samples.dataset import Dataset, Logs
from rootzone.samples.headers import Wish
from rootzone.samples.logs import Readings, read_tables, without_excluded
from rootzone.samples.lookup import air_names, with_air, with_attributes, with_readings, with_results
from rootzone.samples.moments import LOG, log_sheet
from rootzone.samples.sheets import Sheet, read_sheet, screened_sheet
from rootzone.samples.sources import Sources
from rootzone.samples.timeline import natural_step, timelines
from rootzone.samples.variables import calibrated, fit_calibrations, with_stated
from rootzone.study import Study
from rootzone.study.captures import CAPTURES


def read_dataset(sources: Sources) -> Dataset:
    task = sources.study.task
    return read_logs(sources, task.series).screened(micros(task.span(task.step)) or HOUR, release=True)


def read_logs(
    sources: Sources, names: tuple[str, ...], also: Wish | None = None, results: list[Result] | None = None
) -> Logs:
    """The study's logs and observations: what the variables `names` need, and every column that `also` accepts.

    Captures are measured here, unless their `results` are given; then the table has all that is known of them.
    """
    study, task = sources.study, sources.study.task
    durations = tuple(series.duration for series in study.series.values() if series.duration)
    for name in durations:
        if study.quantity(name) != "irrigation_time":
            raise RootzoneError(
                f'{study.label}: declare how long events last: {name} = {{ quantity = "irrigation_time", unit = "s" }}.'
            )
    twins = {twin for feature in task.snapshot for twin in study.twins(feature)}
    observed = (*task.targets, *task.snapshot, *filter(None, [task.photo]), *study.against) * (task.kind != "forecast")
    sheets = _sheets(sources, observed, also, results) if also or results or task.kind != "forecast" else []
    in_sheets = {name for sheet in sheets for name in sheet.values.columns}
    # A probe's reading at the time of a row is that row's label.
    labels = task.targets * bool(task.kind == "estimate" and study.series and not in_sheets & {*task.targets})
    from_log = bool(labels and not (study.observations or study.captures))
    if not sources.beside_study:  # new rows are all to be predicted; probes serve as neighbours, or need no estimate
        labels *= from_log or bool(task.neighbours)
    air = air_names(study) * any(sheet.key == CAPTURES for sheet in sheets)
    looked_up = tuple(name for name in dict.fromkeys([*labels, *air]) if name not in in_sheets)
    logged = [name for name in study.needed((*names, *durations, *twins, *looked_up)) if not study.variable(name).parts]
    keys = [
        key
        for key, series in study.series.items()
        if sources.beside_study or not labels or sources.has(f"series.{key}", series.path)
    ]
    readings = [
        log for key in track(keys * bool(logged or also), "Reading") for log in read_tables(sources, key, logged, also)
    ]
    if not (readings or sheets) and labels:
        sources.find(*next((f"series.{key}", series.path) for key, series in study.series.items()))
    there = [name for part in (*readings, *sheets) for name in part.values.columns]  # type: ignore[attr-defined]
    # A saved run answers without a feature, and new rows need no column for their targets.
    required = observed * (sources.beside_study and results is None)
    probed = [name for name in labels if {*there} & {*study.needed((name,))}]
    needed = study.needed((*names, *durations, *required, *air, *probed, *there))
    for name in set(task.series) - {name for log in readings for name in log.values.columns}:
        if name in there and names:
            raise RootzoneError(f"{study.label}: '{name}' is in the observations, not in a log. Move it to `features`.")
    calibrations = fit_calibrations(sources, needed)
    study = study.model_copy(update={"variables": calibrated(study.variables, calibrations)})
    study, breaks = _resolved(study, needed, readings, sheets), read_breaks(sources)
    known = [*study.variables, *(name for part in (*readings, *sheets) for name in part.available)]  # type: ignore[attr-defined]
    for period in breaks.periods:
        for name in set(period.variables) - set(known):
            raise RootzoneError(f"{study.label}: '{period.name}' excludes the unknown '{name}'. {suggest(name, known)}")
    if observed and not task.rows:
        study = study.model_copy(update={"task": task.model_copy(update={"rows": _predicted(study, sheets)})})
    used = [without_excluded(log, breaks) for log in readings if log.values.width]
    logs = Logs(
        sources, study, used, tuple(calibrations), breaks, tuple(screened_sheet(s, study, breaks) for s in sheets)
    )
    unseen = () if sources.beside_study or from_log else task.targets
    return _looked_up(logs, [name for name in looked_up if name in needed and name not in unseen], from_log)


def _sheets(
    sources: Sources, observed: tuple[str, ...], also: Wish | None, results: list[Result] | None
) -> list[Sheet]:
    study = sources.study
    captured = bool(study.captures and (observed or results))
    elsewhere = (*observed, *air_names(study), *filter(None, [study.extract.by])) if captured else observed
    sheets = [
        read_sheet(sources, key, (*elsewhere, *study.declared), also or (lambda _: False))
        for key, table in study.observations.items()
        if sources.beside_study or not captured or sources.has(f"observations.{key}", table.path)
    ]
    if not captured:
        return sheets
    # New captures are all to be predicted, whatever treatment their plants once had.
    hidden = () if sources.beside_study else study.task.targets
    names = [name for name in elsewhere if name not in hidden]
    wanted = None if results else [name for name in (*elsewhere, *study.declared) if name not in hidden]
    own = capture_sheet(results or measure_all(sources), sources, wanted)
    for other in sheets:
        own = with_results(own, other, study, names)
    if study.sites and sources.has("sites", study.sites.path) | sources.beside_study:
        own = with_attributes(own, sources, names)
    taken = [name for name in study.task.targets if name in own.values and sources.beside_study]
    for name in taken if wanted else ():
        if blank := own.values[name].null_count():
            cure = "A dated result labels the captures of its own day, unless its table has `valid_for`." * bool(sheets)
            message = " ".join(
                [f"{blank:,} of {len(own.rows):,} rows of captures have no '{name}'.", *own.doubts[-1:], cure]
            ).strip()
            if blank == len(own.rows):
                raise RootzoneError(f"{study.label}: {message}")
            own = replace(
                own, doubts=(*own.doubts, message.replace(f" {own.doubts[-1]}", "") if own.doubts else message)
            )
    return [with_air(own, study), *(replace(other, values=other.values.drop(taken, strict=False)) for other in sheets)]


def _predicted(study: Study, sheets: list[Sheet]) -> tuple[str, ...]:
    """The captures; or else the tables that hold a target; or, where the targets are logged, those with a snapshot."""
    task = study.task
    if not study.observations or study.captures:
        return (CAPTURES,) if study.captures else (LOG,)
    holding = [sheet.key for sheet in sheets if set(task.targets) & set(sheet.values.columns)]
    return tuple(
        holding or (s.key for s in sheets if s.spectrum.width or {task.photo, *task.snapshot} & {*s.values.columns})
    )


def _looked_up(logs: Logs, names: list[str], from_log: bool) -> Logs:
    """With the logged `names` in the rows that are predicted."""
    study, sheets = logs.study, list(logs.sheets)
    fine = logs.screened(natural_step(logs.readings)) if names or from_log else None
    lines = list(timelines(fine, names)) if fine and names else []
    if fine and from_log:
        sheets.append(log_sheet(fine, training=logs.sources.beside_study))
    for i, sheet in enumerate(sheets):
        if fine and lines and sheet.key in (*study.task.rows, CAPTURES):
            sheets[i] = with_readings(sheet, lines, fine.clock)
        if sheet.key == CAPTURES:
            sheets[i] = with_air(sheets[i], study)
    return replace(logs, sheets=tuple(sheets))


def _resolved(study: Study, needed: list[str], readings: list[Readings], sheets: list[Sheet]) -> Study:
    variables = dict(study.variables)
    parts: list[Readings | Sheet] = [*readings, *sheets]
    for name in needed:
        variable = study.variable(name)
        if variable.derive:
            continue
        if variable.mean_of:
            first = variables[variable.parts[0]]
            if odd := [part for part in variable.parts if variables[part].quantity != first.quantity]:
                raise RootzoneError(
                    f"{study.label}: '{name}' averages '{odd[0]}' with another quantity. Correct `mean_of`."
                )
            own = variable.model_dump(include={"quantity", "unit", "depth"}, exclude_none=True)
            variables[name] = variable.model_copy(update=first.model_dump(include={"quantity", "unit", "depth"}) | own)
            if variables[name].quantity != first.quantity:
                raise RootzoneError(f"{study.label}: '{name}' and its probes differ in `quantity`. Give them the same.")
            continue
        if not any(name in part.values for part in parts):
            raise RootzoneError(
                f"{' or '.join(part.name for part in parts)}: there is no column '{name}'. "
                f"{suggest(name, (c for part in parts for c in part.available))} "
                "Correct the name in the study, or add the column (blank if there are no readings)."
            )
        stated = {unit: file for part in parts for unit, file in part.units.get(name, {}).items()}
        depth = next((log.depths[name] for log in readings if name in log.depths), None)
        variables[name] = with_stated(name, variable, stated, depth, study.label)
    return study.model_copy(update={"variables": variables})
