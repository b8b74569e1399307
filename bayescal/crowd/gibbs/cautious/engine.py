"""The fast engine of `Cautious`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from bayescal.crowd.gibbs.cautious.chain import (
    CautiousChain,
    first_state,
    make_problem,
    telling_votes,
)
from bayescal.crowd.gibbs.cautious.mixtures import cautious_mixtures
from bayescal.crowd.gibbs.engine import LabelEngine, gathered
from bayescal.crowd.mixture import Given, Mixtures
from bayescal.crowd.models.cautious.design import Design
from bayescal.crowd.votes import leaders, pick
from bayescal.data import Labels
from bayescal.inference import Posterior, Sampling
from bayescal.samplers.driver import Pace, run_chains

if TYPE_CHECKING:
    from bayescal.crowd.models.cautious.model import Cautious

#: A run starts with as many sweeps as make about this many visits, within limits on their total...
_FIRST_VISITS = 4 * 10**7
_FEWEST_SWEEPS, _MOST_SWEEPS = 1000, 4000
#: ...and is carried on, while it mixes slowly, up to this many visits.
_MOST_VISITS = 12 * 10**8
#: Beyond so many visits a sweep, two chains run, which halves the discarded sweeps.
_LARGE = 20_000
#: Beyond so many labels, the run is as short as can still be judged.
_HUGE = 500_000
#: Drawing an entry of a matrix costs as much as visiting so many labels.
_ENTRY_COST = 8
#: Beyond so many stored values, draws are thinned, though not below the fewest that can be judged.
_MOST_VALUES = 10**6
_ENOUGH_DRAWS = 500


class CautiousEngine(LabelEngine["Cautious"]):
    """Draws the items' states, and moves each layer of the model with the one below summed out."""

    def length(self, model: "Cautious", data: Labels) -> Mapping[str, int]:
        """Return a length that falls as the labels grow."""
        visits = _visits(data, model._design(data))
        chains = 2 if visits > _LARGE else 4
        sweeps = int(np.clip(_FIRST_VISITS // visits, _FEWEST_SWEEPS, _MOST_SWEEPS))
        if len(data) > _HUGE:
            return {"draws": 350, "tune": 100, "chains": chains}
        return {"draws": -(-sweeps // chains), "tune": 200, "chains": chains}

    def sample(self, model: "Cautious", data: Labels, sampling: Sampling) -> Posterior:
        """Return the draws, with the class probabilities that the chains gathered."""
        design = model._design(data)
        priors = {name: model._prior(name) for name in self.written_for.default_priors}
        problem, ahead = make_problem(data, design, priors), leaders(telling_votes(data, design))
        chains = [
            CautiousChain(
                problem, design, first_state(design, problem, priors, pick(ahead, n)), rng
            )
            for n, rng in enumerate(sampling.streams())
        ]
        values = sum(variable.size for variable in chains[0].variables().values())
        enough = max(_ENOUGH_DRAWS, _MOST_VALUES // values)
        step = max(sampling.thinning(4 * values), sampling.draws * sampling.chains // enough)
        pace = Pace(visits=_visits(data, design), step=step, budget=_MOST_VISITS)
        draws = run_chains(chains, sampling, pace)
        summaries = gathered([chain.now.proba for chain in chains])
        dims = {name: axes for name, axes in design.dims.items() if name in draws}
        return Posterior(draws=draws, dims=dims, summaries=summaries, step=step)

    def mixtures(
        self, model: "Cautious", fitted: Labels, posterior: Posterior, given: Given
    ) -> Mixtures:
        """Return mixtures in which an item's prior depends on who labelled it."""
        return cautious_mixtures(model._design(fitted), posterior, given)


def _visits(data: Labels, design: Design) -> int:
    if design.detailed:
        return len(data) + _ENTRY_COST * design.n_sources * data.n_classes**2
    return 3 * len(data) + data.n_items * data.n_classes // 4 + 4 * _ENTRY_COST * design.n_sources
