"""Posterior predictive checks of what label models get wrong in practice."""

import numpy as np
import pandas as pd
from scipy import sparse

from bayescal.core.types import Codes, Floats
from bayescal.crowd.mixture import Mixtures
from bayescal.crowd.votes import cross_count
from bayescal.data import Labels
from bayescal.inference import Diagnosis
from bayescal.inference.predictive import compare, compare_misfit, verdict

_REPLICAS = 200
_CHECKS = ["agreement within items", "spread of agreement", "use of the classes", "oddest rater"]
_PASSED = (
    "Labels simulated from the model resemble the real ones, in agreement within items and in "
    "each rater's use of the classes."
)


def check_predictions(
    labels: Labels, mixtures: Mixtures, rng: np.random.Generator, ci_prob: float
) -> Diagnosis:
    """Set the labels against one replica from each of some draws."""
    shape, source = (labels.n_raters, labels.n_classes), mixtures.source
    work = sparse.csr_array(
        (np.ones(len(labels)), (labels.rater, source)), shape=(labels.n_raters, mixtures.n_sources)
    )
    agreement = _agreement(labels, labels.label)
    use = cross_count(labels.rater, labels.label, shape)
    seen, simulated, oddness = [], [], np.zeros(labels.n_raters)
    for mixture in map(mixtures.at, mixtures.posterior.repeated(_REPLICAS)):
        replica = mixture.simulate(labels, source, rng)
        expected = mixture.expected_use(labels, source, work)
        misfit = _misfit(use, expected)
        replica_misfit = _misfit(cross_count(labels.rater, replica, shape), expected)
        oddness += misfit
        seen.append([misfit.mean(), misfit.max()])
        simulated.append(
            [*_agreement(labels, replica), replica_misfit.mean(), replica_misfit.max()]
        )
    real, replicas = np.transpose(seen), np.transpose(simulated)
    checks = [compare(_CHECKS[k], agreement[k], replicas[k]) for k in range(2)]
    checks = checks if np.diff(labels.item_start).max() > 1 else []
    checks.append(compare_misfit(_CHECKS[2], real[0], replicas[2]))
    checks.append(compare_misfit(_CHECKS[3], real[1], replicas[3], labels.raters[oddness.argmax()]))
    return verdict(checks, _PASSED, _explain, ci_prob)


def _agreement(labels: Labels, given: Codes) -> tuple[float, float]:
    """Return the mean and SD, over items with two labels, of the share of pairs that agree."""
    n = np.diff(labels.item_start)
    if n.max() < 2:
        return 0.0, 0.0
    votes = cross_count(labels.item, given, (labels.n_items, labels.n_classes))
    share = (np.einsum("ik,ik->i", votes, votes) - n)[n > 1] / (n * (n - 1))[n > 1]
    return share.mean(), share.std()


def _misfit(counts: Codes, expected: Floats) -> Floats:
    """Return each rater's Freeman-Tukey statistic, which small counts do not inflate."""
    return 4 * ((np.sqrt(counts) - np.sqrt(expected)) ** 2).sum(axis=1)


def _explain(failed: pd.DataFrame) -> str:
    agreement, spread, use, oddest = _CHECKS
    failed = failed.set_index("check")
    sentences = ["Labels simulated from the model differ from the real ones."]
    if agreement in failed.index:
        row = failed.loc[agreement]
        sentences.append(
            f"Two labels of one item agree {row['observed']:.1%} of the time, where the model "
            f"expects {row['expected']:.1%}."
        )
    if spread in failed.index:
        if failed.loc[spread, "observed"] > failed.loc[spread, "expected"]:
            sentences.append(
                "Agreement varies more between items than it expects: some items are harder "
                "than others, so raters err together and its probabilities may be too sure."
            )
        else:
            sentences.append("Agreement varies less between items than it expects.")
    if use in failed.index or oddest in failed.index:
        sentences.append(
            "Some raters use the classes in other proportions than it expects: they favour a "
            "class, were given a different mix of items, or the classes' shares are not as it "
            "assumes."
        )
    sentences.append(
        "Check the probabilities against gold answers. Of the built-in models, Cautious allows "
        "for the most of this."
    )
    return " ".join(sentences)
