"""What all Bayesian models share: priors, the choice of engine, and convergence checks."""

from bayescal.inference.diagnostics import Diagnosis
from bayescal.inference.engine import Engine
from bayescal.inference.fit import BayesianFit
from bayescal.inference.model import Model
from bayescal.inference.posterior import Posterior
from bayescal.inference.priors import Prior
from bayescal.inference.sampling import Sampling

__all__ = ["BayesianFit", "Diagnosis", "Engine", "Model", "Posterior", "Prior", "Sampling"]
