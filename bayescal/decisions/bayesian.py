"""MOVED: QualityFit does all of this."""

from bayescal.decisions.fit import QualityFit as BayesianQualityFit  # noqa: F401  # MOVED
