"""Units as files spell them, respelled for Pint."""

import re
import unicodedata

_NAMED = {
    **dict.fromkeys(["°c", "oc", "degc", "deg c", "deg. c", "celsius"], "degC"),
    **dict.fromkeys(["°f", "degf", "deg f", "deg. f", "fahrenheit"], "degF"),
    **dict.fromkeys(["%", "percent", "vol%", "vol.%", "vol %", "%vol", "% vol", "%rh", "% rh", "%vwc", "% v/v"], "%"),
    **dict.fromkeys(["unitless", "dimensionless"], "dimensionless"),
    **dict.fromkeys(["°", "deg", "degrees"], "degree"),
    "ppm": "ppm",
}
_FACTOR = re.compile(r"([umcdhkM]?(?:mol|bar|Pa|[gmLlSWJV])|m?s|min|h|d|day|K|lx|lux|inch|kWh)\^?(-?[123])?")


def spell(text: str) -> str | None:
    """`text` as a unit that Pint parses, or None if it is not a unit known here: "[m³/m³]" is "m^3/m^3"."""
    text = unicodedata.normalize("NFKC", text).strip("()[] ").replace("μ", "u").replace("−", "-")
    if named := _NAMED.get(text.casefold()):
        return named
    parts = []
    for part in text.split("/"):
        factors = [_FACTOR.fullmatch(factor) for factor in re.split(r"[ ·*.]+", part.strip("() "))]
        if not all(factors):
            return None
        parts.append([factor[1] + (f"^{factor[2]}" if factor[2] else "") for factor in factors if factor])
    # Everything after a slash divides: "umol/m2 s" is per square metre and per second.
    return "/".join(["*".join(parts[0]), *(factor for part in parts[1:] for factor in part)])
