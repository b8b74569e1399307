"""The default model: raters who may be dependent, habitual or unevenly assigned."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.types import Arrays, Floats
from bayescal.crowd.bayesian import BayesianLabelFit
from bayescal.crowd.gibbs.cautious.engine import CautiousEngine
from bayescal.crowd.mixture import Given
from bayescal.crowd.models.base import LabelModel
from bayescal.crowd.models.cautious.design import Design, design
from bayescal.crowd.models.cautious.kinds import FORKS
from bayescal.crowd.models.hedge import MixturesOf, hedged, learn_hedge
from bayescal.crowd.observe import observe
from bayescal.data import Labels
from bayescal.inference import Posterior, Prior

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, kw_only=True)
class Cautious(LabelModel):
    """Each rater has a confusion matrix, and is not assumed to be independent or fairly assigned.

    An answer comes about in one of a few ways: it is right, it is given from habit or, if the
    classes are ordered, it is a near miss on the high or the low side. For rater j and class k::

        ways[j]        ~ Dirichlet(likeness typical[level of j])
        habit[j]       ~ Dirichlet(evenness / classes)
        confusion[j,k] ~ Dirichlet(concentration (the ways of j, applied to k))

    Raters who meet an unusual mix of items have a pool, with class shares of its own. A rule is a
    rater who names one class or abstains, and so is evidence only by speaking::

        pool_shares[p] ~ Dirichlet(mixing shares)
        class[i]       ~ pool_shares[pool of i] + pull[r] on the class of each rule r that spoke

    A share ``unclear`` of the items are hard for everyone, and most of their labels are blind
    guesses. If some raters form a camp, a share ``disputed`` of the items mislead either the camp
    or all the others, and the labels cannot say which.

    A term is left out where the labels have no room for it. With so many classes that matrices
    would not fit, each rater has only their ways, and the cost follows the number of labels.

    Parameters
    ----------
    use_expertise : bool, optional
        Whether each level of expertise has its own typical ways. By default it has, unless raters
        answer at several levels and the levels show no difference in agreement.
    hedge : bool
        Whether ``fit.proba`` allows for what the model still gets wrong. It then discounts the
        labels' evidence, and leans toward the vote, by as much as raters are found to err
        together. The class shares and ``fit.idata`` stay as they are.
    priors : mapping, optional
        Replacements for the priors of ``shares``, ``typical``, ``likeness``, ``evenness``,
        ``concentration``, ``mixing``, ``pull``, ``unclear`` and ``disputed``.

    References
    ----------
    Dawid and Skene (1979), Maximum likelihood estimation of observer error-rates using the EM
    algorithm. Habits follow Hovy, Berg-Kirkpatrick, Vaswani and Hovy (2013), Learning whom to
    trust with MACE.

    Examples
    --------
    >>> import bayescal as bc
    >>> labels, _ = bc.simulate.Crowd(200, {"all": 5}, {"all": 0.8}).sample(seed=0)
    >>> bc.crowd.Cautious().fit(labels, seed=0).proba.shape
    (200, 2)
    """

    use_expertise: bool | None = None
    hedge: bool = True

    default_priors: ClassVar[Mapping[str, Prior]] = {
        # Where few items have two labels, a flat prior lets a minority class pass for mistakes.
        "shares": Prior("Dirichlet", a=3),
        "typical": Prior("Dirichlet", a=2),
        "likeness": Prior("LogNormal", mu=1.6, sigma=1),
        "evenness": Prior("LogNormal", mu=2, sigma=1),
        "concentration": Prior("LogNormal", mu=3, sigma=1.5),
        "mixing": Prior("LogNormal", mu=2, sigma=1.5),
        "pull": Prior("Gamma", alpha=1, beta=0.25),
        "unclear": Prior("Beta", alpha=1, beta=9),
        "disputed": Prior("Beta", alpha=1, beta=4),
    }

    gibbs = CautiousEngine()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.use_expertise not in (None, True, False):
            raise DataError(f"use_expertise must be True, False or None: {self.use_expertise!r}.")
        if self.hedge not in (True, False):
            raise DataError(f"hedge must be True or False, not {self.hedge!r}.")

    def build(self, data: Labels) -> "pm.Model":
        """Return the PyMC model, with each item's class and clarity summed out."""
        labels = self._accept(data)
        terms, given = self._design(labels), Given.of(labels)
        with self._new_model(labels) as model:
            shares, response = self._shares(terms, given), self._confusion(terms)
            if terms.forks:
                shares = terms.kinds.weights(shares, self._forks(terms))
                response = terms.kinds.response(response, terms.camp[terms.grouping.rater])
            if len(terms.named):
                rule = terms.rule[terms.grouping.rater]
                response = response[rule >= 0].set(terms.names[rule[rule >= 0], None])
            source = terms.grouping.source if terms.grouping.splits_raters else None
            observe(labels, shares, response, source, terms.kinds.classes if terms.forks else None)
        return model

    def _shares(self, terms: Design, given: Given) -> Any:
        """Add the class shares to the model, and return each item's own if they differ."""
        import pytensor.tensor as pt

        shares = self.add_prior("shares", "class")
        if terms.n_pools:
            pools = _rows("pool_shares", self.add_prior("mixing") * shares, terms)
            shares = pt.concatenate([pools, shares[None]])[terms.item_pools(given)]
        if len(terms.named):
            pull = self.add_prior("pull", "rule")[:, None] * terms.names
            shares += terms.firings(given).toarray() @ pull
            shares /= shares.sum(axis=1, keepdims=True)
        return shares

    def _forks(self, terms: Design) -> list[Any]:
        """Add the chances that decide an item's kind. One that the design lacks is zero."""
        import pymc as pm

        forks = [self.add_prior(fork) if fork in terms.forks else 0.0 for fork in FORKS[:-1]]
        return [*forks, pm.Beta(FORKS[-1], *terms.side_prior) if terms.camp.any() else 0.0]

    def _confusion(self, terms: Design) -> Any:
        """Add the raters to the model, and return their matrices for clear items."""
        import pytensor.tensor as pt

        typical = self.add_prior("typical", terms.dims["typical"]).reshape((-1, len(terms.ways)))
        ways = _rows("ways", self.add_prior("likeness") * typical[terms.grouping.level], terms)
        habit = np.full((1, terms.n_classes), 1 / terms.n_classes)
        if terms.detailed:
            habit = _rows("habit", self.add_prior("evenness") * habit[0], terms)
        expected = pt.tensordot(ways[:, :-1], terms.aims, 1) + (ways[:, -1:] * habit)[:, None]
        if not terms.detailed:
            return expected
        concentration = terms.fixed_concentration or self.add_prior("concentration")
        return _rows("confusion", concentration * expected, terms)

    def _design(self, labels: Labels) -> Design:
        return design(labels, self.use_expertise)

    def _derived(self, labels: Labels, proba: Floats, mixtures_of: MixturesOf) -> Arrays:
        return self._design(labels).arrays() | learn_hedge(labels, proba, mixtures_of)

    def _adjust(self, proba: Floats, labels: Labels, posterior: Posterior) -> Floats:
        return hedged(proba, labels, posterior.summaries) if self.hedge else proba

    def _make_fit(self, data: Labels, posterior: Posterior, seed: int) -> BayesianLabelFit:
        # A saved fit keeps the design that it was drawn under.
        design(data, self.use_expertise, posterior.summaries)
        return super()._make_fit(data, posterior, seed)

    def _replica(self, data: Labels, observed: Arrays) -> Labels:
        replica = super()._replica(data, observed)
        design(replica, self.use_expertise, self._design(data).arrays())
        return replica

    def _coords(self, data: Labels) -> dict[str, Any]:
        return super()._coords(data) | self._design(data).coords(data)

    def _nuts_start(self, data: Labels) -> dict[str, Any]:
        """Start where raters are mostly right, away from the mirror image in which they lie."""
        rows = 0.6 * np.eye(data.n_classes) + 0.4 / data.n_classes
        return {"confusion": np.tile(rows, (self._design(data).n_sources, 1, 1))}


def _rows(name: str, mass: Any, terms: Design) -> Any:
    """Add rows of probabilities whose Dirichlet parameters are themselves learned."""
    import pymc as pm

    from bayescal.crowd.models.simplex import Standardized

    steady = Standardized(np.ones(1))
    return pm.Dirichlet(name, mass, dims=terms.dims[name], default_transform=steady)
