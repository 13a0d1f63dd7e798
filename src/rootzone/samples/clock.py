"""The regular steps of a study, counted as whole cells. Cell k covers (time(k - 1), time(k)]."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from rootzone.errors import RootzoneError
from rootzone.read import zone
from rootzone.samples.arrays import Ints

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR


def datetimes(times: Ints) -> pl.Series:
    return pl.Series(times.ravel(), dtype=pl.Int64).cast(pl.Datetime("us", "UTC"))


def instants(stamps: pl.Series, file: str) -> pl.Series:
    """A file's stamps in microseconds since 1970."""
    if getattr(stamps.dtype, "time_zone", None) is None:
        raise RootzoneError(
            f"{file}: its stamps carry no UTC offset. Say which clock they follow at the top of the study, "
            'such as timezone = "Europe/Amsterdam", or "+01:00" for a logger that ignores summer time.'
        )
    return stamps.dt.epoch("us")


def micros(span: timedelta) -> int:
    return span // timedelta(microseconds=1)


@dataclass(frozen=True)
class Clock:
    """Times are microseconds since 1970 in UTC.

    Steps of whole days end at local midnight, so a day may have 23 or 25 hours. Shorter steps are all equally long,
    and line up with the zone's standard time.
    """

    step: int
    timezone: str = "UTC"

    @property
    def steps_per_day(self) -> float:
        return DAY / self.step

    def offsets(self, times: Ints) -> Ints:
        """What the local clock is ahead of UTC at each time."""
        if (fixed := zone(self.timezone).utcoffset(None)) is not None:
            return np.full(times.shape, micros(fixed))
        local = self.zoned(datetimes(times)).dt.replace_time_zone(None)
        return np.asarray(local.cast(pl.Int64).to_numpy().reshape(times.shape) - times)

    def local(self, times: Ints) -> Ints:
        """Wall-clock time, in microseconds since 1970."""
        return times + self.offsets(times)

    def instant(self, local: Ints) -> Ints:
        """The inverse of `local`."""
        return local - self.offsets(local - self.offsets(local - self._standard))

    def cell(self, times: Ints) -> Ints:
        shifted = times + self._standard if self.step % DAY else self.local(times)
        return -(-shifted // self.step)

    def time(self, cells: Ints) -> Ints:
        ends = cells.astype(np.int64) * self.step
        return ends - self._standard if self.step % DAY else self.instant(ends)

    def moment(self, moment: datetime) -> int:
        """A datetime of the study file, which is in this clock's zone unless it gives its own."""
        return round(moment.replace(tzinfo=moment.tzinfo or zone(self.timezone)).timestamp()) * SECOND

    def text(self, times: pl.Series) -> pl.Series:
        """Datetimes as ISO 8601, with the local offset."""
        distinct, tz = times.drop_nulls().unique(), zone(self.timezone)
        stamps = pl.Series([time.astimezone(tz).isoformat() for time in distinct], dtype=pl.String)
        return times.replace_strict(distinct, stamps, default=None, return_dtype=pl.String)

    def date(self, time: int) -> str:
        return datetime.fromtimestamp(time // SECOND, zone(self.timezone)).date().isoformat()

    def zoned(self, times: pl.Series) -> pl.Series:
        """Datetimes in this clock's zone. Polars has no zone for a bare offset, so those stay in UTC."""
        tz = zone(self.timezone)
        return times.dt.convert_time_zone(str(tz)) if tz.utcoffset(None) is None else times

    @property
    def _standard(self) -> int:
        # A fixed reference year, so that the grid never depends on the data. Summer time only adds to the offset.
        offsets = (datetime(2025, month, 1, tzinfo=zone(self.timezone)).utcoffset() for month in (1, 7))
        return min(micros(offset or timedelta()) for offset in offsets)


def spoken(span: int) -> str:
    """A span in microseconds as '7 d', '36 h' or '30 min'."""
    for unit, size in {"d": DAY, "h": HOUR, "min": 60 * SECOND}.items():
        if span >= size * (2 if unit == "d" else 1) and span % size == 0:
            return f"{span // size} {unit}"
    return f"{span / SECOND:g} s"
