"""When tours are due. Times are microseconds since 1970."""

from datetime import date, datetime, time, timedelta, tzinfo

from rootzone.samples.clock import SECOND
from rootzone.study.live.capture import Schedule
from rootzone.study.section import duration

_DAY, _HOUR = timedelta(days=1), timedelta(hours=1)


def following(schedule: Schedule, zone: tzinfo, after: int) -> int:
    """The first time of the schedule that lies after `after`."""
    today = datetime.fromtimestamp(after // SECOND, zone).date()
    # Yesterday's window may reach past midnight.
    return min(one for shift in (-1, 0, 1, 2) for one in _of_day(schedule, zone, today + shift * _DAY) if one > after)


def _of_day(schedule: Schedule, zone: tzinfo, day: date) -> set[int]:
    """Runs follow the wall clock. A time that the clock skips in spring comes as much later as the clock jumped."""
    # The hour that comes twice in autumn would leave a gap in a dense schedule, and double a run of a sparse one.
    dense = schedule.every is not None and duration(schedule.every) <= _HOUR
    times = set()
    for wall in _wall_times(schedule, day):
        first, second = (round(wall.replace(tzinfo=zone, fold=fold).timestamp()) * SECOND for fold in (0, 1))
        times |= {first, second} if dense and second > first else {first}
    return times


def _wall_times(schedule: Schedule, day: date) -> list[datetime]:
    if schedule.every is None:
        return [datetime.combine(day, one) for one in schedule.at]
    start, end = (datetime.combine(day, one) for one in schedule.between or (time.min, time.max))
    step, span = duration(schedule.every), (end - start) % _DAY
    return [start + i * step for i in range(span // step + 1)]
