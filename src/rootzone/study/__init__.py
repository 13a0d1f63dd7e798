"""The typed study file, and the recipes."""

from rootzone.study.loading import StudySource, load_study, recipes
from rootzone.study.study import Study

__all__ = ["Study", "StudySource", "load_study", "recipes"]
