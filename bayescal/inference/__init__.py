"""What all Bayesian models share: priors, terms, the choice of engine, and checks."""

from bayescal.inference.diagnostics import Diagnosis
from bayescal.inference.findings import Finding
from bayescal.inference.fit import BayesianFit
from bayescal.inference.model import Model
from bayescal.inference.posterior import Posterior
from bayescal.inference.priors import Prior
from bayescal.inference.sampling import Sampling
from bayescal.inference.structure import Structure

__all__ = [
    "BayesianFit",
    "Diagnosis",
    "Finding",
    "Model",
    "Posterior",
    "Prior",
    "Sampling",
    "Structure",
]
