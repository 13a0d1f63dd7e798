"""Times written as numbers: spreadsheet serials, Unix time, and digits such as 202503011200."""

import polars as pl

_SECOND = 1_000_000
_DAY = 86_400 * _SECOND
_SERIAL_OF_1970 = 25_569
_SERIALS = (20_000, 80_000)  # 1954 to 2119
_UNIX_SECONDS = (3e8, 5e9)  # 1979 to 2128
_DIGITS = (8, 10, 12, 14)


def from_numbers(numbers: pl.Series) -> pl.Series:
    """Stamps, in UTC for Unix time and otherwise naive. The median picks the kind; numbers unlike it become null."""
    numbers = numbers.cast(pl.Float64).fill_nan(None)
    middle = numbers.median()
    if not isinstance(middle, float):
        return numbers.cast(pl.Int64).cast(pl.Datetime("us"))
    if _SERIALS[0] <= middle <= _SERIALS[1]:
        return (microseconds(_within(numbers, *_SERIALS)) - _SERIAL_OF_1970 * _DAY).cast(pl.Datetime("us"))
    for digits in _DIGITS:
        if 1900 <= middle / 10 ** (digits - 4) < 2100:
            text = numbers.cast(pl.Int64, strict=False).cast(pl.String) + "0" * (14 - digits)
            stamps = text.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False)
            # Ten digits can also be Unix time.
            if digits != 10 or stamps.null_count() == numbers.null_count():
                return stamps
    for per_second in (1, 1e3, 1e6, 1e9):
        low, high = (bound * per_second for bound in _UNIX_SECONDS)
        if low <= middle <= high:
            instants = (_within(numbers, low, high) * (_SECOND / per_second)).round().cast(pl.Int64)
            return instants.cast(pl.Datetime("us", "UTC"))
    return pl.repeat(None, numbers.len(), dtype=pl.Datetime("us"), eager=True)


def microseconds(days: pl.Series) -> pl.Series:
    """Days as microseconds, undoing their rounding: five decimals are good to 0.43 s, four to 4.3 s, three to 43 s."""
    exact = days * _DAY
    decimals = next((count for count in range(3, 8) if ((days - days.round(count)).abs() < 1e-9).all()), None)
    error = 500 if decimals is None else _DAY / 2 / 10**decimals + 500
    for unit in (300 * _SECOND, 60 * _SECOND, _SECOND, 1000):
        rounded = (exact / unit).round().cast(pl.Int64) * unit
        if ((rounded - exact).abs() <= error).all():
            break
    return rounded


def without_serial_error(stamps: pl.Series) -> pl.Series:
    """Stamps such as 08:44:59.712, which a program made from five-decimal serials, moved to their whole minute."""
    tick = _DAY // 100_000

    def on_ticks_near_minutes(part: pl.Series) -> bool:
        on_tick = (part + 1000) % tick <= 2000
        return bool((on_tick & ((part + tick // 2) % (60 * _SECOND) <= tick + 1000)).all())

    instants = stamps.to_physical()
    if on_ticks_near_minutes(instants.head(1000)) and on_ticks_near_minutes(instants):
        return stamps.dt.round("1m")
    return stamps


def _within(numbers: pl.Series, low: float, high: float) -> pl.Series:
    return numbers.set(~numbers.is_between(low, high).fill_null(True), None)
