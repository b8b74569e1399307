"""One accuracy per rater."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bayescal.crowd.gibbs.confusion_engine import OneCoinEngine
from bayescal.crowd.models.pooled import PooledModel
from bayescal.crowd.observe import observe
from bayescal.data import Labels

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, kw_only=True)
class OneCoin(PooledModel):
    """Each rater is right with their own probability, and errs evenly over the other classes.

    With K classes, for rater j at level of expertise v::

        typical[v]          = 1/K + (1 - 1/K) skill[v]
        logit accuracy[j,v] = logit typical[v] + rater_sd rater_z[j]
        class[i]            ~ Categorical(shares)

    Parameters
    ----------
    priors : mapping, optional
        Replacements for the priors of ``shares``, ``skill`` and ``rater_sd``.
    use_expertise : bool, optional
        Whether each level of expertise has its own skill. By default it has, unless raters
        answer at several levels and the levels show no difference in agreement.
    temper : bool
        Whether to flatten ``fit.proba`` by as much as the raters are found to err together.
        It changes no label and leaves ``fit.idata`` alone.

    Examples
    --------
    >>> import bayescal as bc
    >>> labels, _ = bc.simulate.Crowd(200, {"all": 5}, {"all": 0.8}).sample(seed=0)
    >>> bc.crowd.OneCoin().fit(labels, seed=0).proba.shape
    (200, 2)
    """

    gibbs = OneCoinEngine()

    def build(self, data: Labels) -> "pm.Model":
        """Return the PyMC model, with the classes summed out."""
        labels = self._accept(data)
        right = np.eye(labels.n_classes)
        with self._new_model(labels) as model:
            shares = self.add_prior("shares", "class")
            accuracy = self._accuracy(labels)[:, None, None]
            response = accuracy * right + (1 - accuracy) * (1 - right) / (labels.n_classes - 1)
            observe(labels, shares, response, self._grouping(labels).source)
        return model
