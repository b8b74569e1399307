"""One accuracy for each level of expertise."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bayescal.crowd.estimators import checked_shares, class_shares
from bayescal.crowd.gibbs.expertise_engine import ExpertiseEngine
from bayescal.crowd.models.base import LabelModel
from bayescal.crowd.observe import observe
from bayescal.data import Labels
from bayescal.inference import Prior

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, kw_only=True)
class Expertise(LabelModel):
    """One accuracy for each level of expertise, ordered and above chance.

    With K classes and L ordered levels::

        gaps ~ Dirichlet(1, ..., 1)           L + 1 steps from chance to certainty
        accuracy[l] = 1/K + (1 - 1/K) (gaps[0] + ... + gaps[l])
        class ~ Categorical(shares)
        label = class with probability accuracy[level], else any other class

    The prior is uniform over the ordered accuracies. Labels of unstated expertise have an
    accuracy outside the order, with ``unstated_skill ~ Beta(1, 1)`` in place of the sum. With two
    levels and two classes this is the model of the paper. Both engines work on distinct vote
    patterns, so the cost of sampling does not grow with the items.

    Parameters
    ----------
    priors : mapping, optional
        For ``gaps`` and ``unstated_skill``. The fast engine serves any Dirichlet and Beta
        given as a `bayescal.Prior`.
    shares : mapping, optional
        The share of each class; equal by default.

    References
    ----------
    Rastogi, Stelmakh, Shah and Balakrishnan. No Rose for MLE: Inadmissibility of MLE for
    Evaluation Aggregation Under Levels of Expertise.

    Examples
    --------
    Expect accuracies near 0.7 and 0.9 on two classes::

        Expertise(priors={"gaps": Prior("Dirichlet", a=[8, 8, 4])})
    """

    shares: Mapping[Any, float] | None = field(default=None, hash=False)

    default_priors: ClassVar[Mapping[str, Prior]] = {
        "gaps": Prior("Dirichlet", a=1),
        "unstated_skill": Prior("Beta", alpha=1, beta=1),
    }
    gibbs = ExpertiseEngine()

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "shares", checked_shares(self.shares))

    def build(self, data: Labels) -> "pm.Model":
        """Return the PyMC model, with one observation for each item."""
        labels = self._accept(data)
        right = np.eye(labels.n_classes)
        with self._new_model(labels) as model:
            accuracy = self._accuracy(labels)[:, None, None]
            response = accuracy * right + (1 - accuracy) / (labels.n_classes - 1) * (1 - right)
            observe(labels, class_shares(self.shares, labels), response, labels.level)
        return model

    def _accuracy(self, labels: Labels) -> Any:
        import pymc as pm
        import pytensor.tensor as pt

        skills = []
        if labels.n_ordered_levels:
            skills.append(pt.cumsum(self.add_prior("gaps", "gap"))[:-1])
        if labels.has_blank_level:
            skills.append(self.add_prior("unstated_skill")[None])
        chance = 1 / labels.n_classes
        accuracy = chance + (1 - chance) * pt.concatenate(skills)
        return pm.Deterministic("accuracy", accuracy, dims="level")

    def _coords(self, data: Labels) -> dict[str, Any]:
        return data.coords | {"gap": np.arange(data.n_ordered_levels + 1)}
