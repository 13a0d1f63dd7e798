"""Correcting a feed from an analysis of the root zone. Concentrations are in mmol/L, and EC in dS/m.

The method and the book values follow "Nutrient Solutions for Greenhouse Crops", through a third party's transcription.
"""

from collections.abc import Mapping

import numpy as np

from rootzone.agronomy.balance import charges
from rootzone.ions import IONS

BOOK_FEED = {"NH4": 1.2, "K": 9.5, "Ca": 5.4, "Mg": 2.4, "NO3": 15.0, "SO4": 4.4, "PO4": 1.5}
BOOK_ROOT_ZONE = {"K": 8.0, "Ca": 10.0, "Mg": 4.5, "NO3": 22.0, "SO4": 6.8, "PO4": 1.0}
BOOK_EC = 4.0
"""All three are for tomato on an inert substrate."""
SODIUM_CEILINGS = {"tomato": 8.0, "pepper": 6.0, "cucumber": 6.0}
SODIUM_ALLOWANCE, EC_PER_SODIUM = 0.3, 0.1
_MOST_GIVE = {"K": 0.2, "Ca": 0.2, "Mg": 0.2, "NO3": 0.2, "SO4": 0.6}
"""Sulphate is what growers fill up with."""


def reference_factor(
    ec: float, target_ec: float, sodium: float, allowance: float = SODIUM_ALLOWANCE, per_sodium: float = EC_PER_SODIUM
) -> float:
    """What brings a nutrient to the reference EC. Unknown sodium takes the allowance; NaN if it is most of the EC."""
    nutrients = ec - (allowance if np.isnan(sodium) else per_sodium * sodium)
    return (target_ec - allowance) / nutrients if nutrients > ec / 4 else np.nan


def balanced(feed: Mapping[str, float], changes: Mapping[str, float]) -> dict[str, float]:
    """The feed with each ion's `changes` (shares), and equal cations and anions.

    The main ions that are not changed give way a little, to keep the feed's EC. If that is not enough the EC moves,
    and last of all every ion does.
    """
    wanted = {name: amount * (1 + changes.get(name, 0)) for name, amount in feed.items()}
    give = {name: 0 if name in changes else _MOST_GIVE.get(name, 0) for name in feed}
    whole, loose = np.array(charges(wanted)), np.array(charges({name: wanted[name] * give[name] for name in feed}))
    low, high = (whole - loose).max(), (whole + loose).min()
    total = np.clip(np.mean(charges(feed)), low, high) if low <= high else (low + high) / 2
    given = (total - whole).clip(-loose, loose)
    used, by_all = given / np.maximum(loose, 1e-12), total / (whole + given)
    side = {name: int(IONS[name].charge < 0) for name in feed if IONS[name].charge}
    return wanted | {name: float(wanted[name] * by_all[k] * (1 + used[k] * give[name])) for name, k in side.items()}
