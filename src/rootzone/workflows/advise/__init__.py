"""`advise`: whatever its source allows of feed, supply, dry times, plans and warnings."""

from rootzone.workflows.advise.advised import Advised, advise
from rootzone.workflows.advise.classes import class_warnings, warned_classes
from rootzone.workflows.advise.feed import estimates_ions, feed_tables
from rootzone.workflows.advise.water import dry_table, plan_forecasts, plan_table, read_plans

__all__ = [
    "Advised",
    "advise",
    "class_warnings",
    "dry_table",
    "estimates_ions",
    "feed_tables",
    "plan_forecasts",
    "plan_table",
    "read_plans",
    "warned_classes",
]
