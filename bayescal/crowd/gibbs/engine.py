"""What the fast engines of the label models share."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

from bayescal.core.types import Arrays, Codes
from bayescal.crowd.models.mixture import Mixtures, averager
from bayescal.crowd.models.observed import ACCURACY
from bayescal.data import Labels
from bayescal.inference import Engine, Posterior


class LabelEngine[M: Any](Engine[M, Labels]):
    """An engine whose one shortcut is the `Mixture` at a draw, from which all else follows."""

    @abstractmethod
    def mixtures(
        self, model: M, fitted: Labels, posterior: Posterior, rater: Codes, level: Codes
    ) -> Mixtures:
        """Return the mixtures for ratings by these raters at these levels, coded as in `fitted`.

        A code of -1 is an unseen rater or level, who responds as the population does.
        """

    def complete(self, model: M, data: Labels, posterior: Posterior, seed: int) -> Posterior:
        """Add the class probabilities, unless the chains gathered them."""
        summaries = dict(posterior.summaries)
        if "proba" not in summaries:
            mixtures = self.mixtures(model, data, posterior, data.rater, data.level)
            summaries["proba"] = mixtures.proba(data)
        summaries |= model._derived(data, summaries["proba"])
        return replace(posterior, summaries=summaries)

    def outputs(
        self, model: M, data: Labels, posterior: Posterior
    ) -> tuple[Arrays, dict[str, Any]]:
        """Return each rater's accuracy at every draw."""
        mixtures = self.mixtures(model, data, posterior, data.rater, data.level)
        if not mixtures.by_rater:
            return {}, {}
        by_rater = averager(data.rater, mixtures.source, (data.n_raters, mixtures.n_sources))
        accuracy = posterior.stacked(by_rater @ mixture.accuracy() for mixture in mixtures.draws())
        return {ACCURACY: accuracy}, {ACCURACY: ("rater",)}
