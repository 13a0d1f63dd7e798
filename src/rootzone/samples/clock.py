"""The regular steps of a study, counted as whole cells. Cell k covers (time(k - 1), time(k)]."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from rootzone.read import zone
from rootzone.samples.arrays import Ints

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR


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
        tz = zone(self.timezone)
        if (fixed := tz.utcoffset(None)) is not None:
            return np.full(times.shape, micros(fixed))
        utc = pl.Series(times.ravel(), dtype=pl.Int64).cast(pl.Datetime("us", "UTC"))
        local = utc.dt.convert_time_zone(str(tz)).dt.replace_time_zone(None)
        return local.cast(pl.Int64).to_numpy().reshape(times.shape) - times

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

    def text(self, times: Ints) -> pl.Series:
        """ISO 8601, with the local offset."""
        distinct, back = np.unique(times, return_inverse=True)
        tz, epoch = zone(self.timezone), datetime.fromisoformat("1970-01-01T00:00Z")
        stamps = [(epoch + timedelta(microseconds=t)).astimezone(tz).isoformat() for t in distinct.tolist()]
        return pl.Series(stamps, dtype=pl.String).gather(back.ravel())

    @property
    def _standard(self) -> int:
        # A fixed reference year, so that the grid never depends on the data. Summer time only adds to the offset.
        offsets = (datetime(2025, month, 1, tzinfo=zone(self.timezone)).utcoffset() for month in (1, 7))
        return min(micros(offset or timedelta()) for offset in offsets)
