"""The recommended model of comparisons."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from bayescal.data.comparisons import Comparisons
from bayescal.inference import Prior
from bayescal.pairwise.gibbs.engine import BradleyTerryEngine
from bayescal.pairwise.models.base import ComparisonModel
from bayescal.pairwise.models.effects import FAMILIES, means, named_outputs, shares
from bayescal.pairwise.models.outcomes import OUTPUTS, advantage_and_width, observe

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, kw_only=True)
class BradleyTerry(ComparisonModel):
    """Each item has a quality, and the better one wins the more often the greater the gap.

    A rater sees the left item's advantage plus logistic noise, and calls a tie if that lies within
    their ``tie_width`` of zero::

        advantage = lean[rater] + (quality[left] - quality[right])
                                  * discrimination[rater] * level_discrimination[level]

    The spread of quality is learned. So is how much raters and levels differ in each respect,
    down to nothing. There is a lean only if the sides are known, and a width only if there are
    ties. Discrimination can come out negative, for a rater who picks the worse item.

    Parameters
    ----------
    priors : mapping, optional
        Replacements for the priors of ``item_sd``, ``slope_sd`` (of raters' discrimination),
        ``expertise_sd``, ``lean_mean``, ``lean_sd``, ``tie_mean`` (the log-odds of a tie between
        equal items) and ``tie_sd``.

    References
    ----------
    Bradley and Terry (1952), Biometrika 39, 324. Rao and Kupper (1967), JASA 62, 194.

    Examples
    --------
    >>> import bayescal as bc
    >>> data, _ = bc.simulate.Tournament(items=20).sample(seed=0)
    >>> bc.pairwise.BradleyTerry().fit(data, seed=0).quality.shape
    (20,)
    """

    default_priors: ClassVar[Mapping[str, Prior]] = {
        "item_sd": Prior("LogNormal", mu=0.3, sigma=0.5),
        "slope_sd": Prior("HalfNormal", sigma=0.3),
        "expertise_sd": Prior("HalfNormal", sigma=0.3),
        "lean_mean": Prior("Normal", mu=0.0, sigma=0.5),
        "lean_sd": Prior("HalfNormal", sigma=0.3),
        "tie_mean": Prior("Normal", mu=-1.0, sigma=1.5),
        "tie_sd": Prior("HalfNormal", sigma=0.7),
    }
    gibbs = BradleyTerryEngine()

    def build(self, data: Comparisons) -> "pm.Model":
        """Return the PyMC model. A subclass that overrides this is fitted by NUTS."""
        import pymc as pm
        import pytensor.tensor as pt

        from bayescal.inference.graph import output

        data = self._accept(data)
        share = shares(data)
        with self._new_model(data) as model:
            for name in means(data):
                self.add_prior(f"{name}_mean")
            for name in share:
                dim, freedom = FAMILIES[name]
                self.add_prior(f"{name}_sd")
                if freedom == np.inf:
                    pm.Normal(f"{name}_z", dims=dim)
                else:
                    pm.StudentT(f"{name}_z", nu=freedom, dims=dim)
            outputs = named_outputs(pt, data, share, model)
            for name, value in outputs.items():
                output(name, value, OUTPUTS[name])
            observe(data, *advantage_and_width(outputs, data))
        return model
