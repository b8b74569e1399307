import numpy as np
import pytest
from scipy import optimize, special

import bayescal as bc
from bayescal.crowd import EM
from tests.crowd.made_up import crowd


def test_reaches_the_maximum_that_a_general_optimiser_finds():
    labels, _ = crowd(400, [0.65, 0.75, 0.8, 0.9], seed=0)
    y = labels.label.reshape(-1, 4)

    def loss(logits):
        share, says_one = special.expit(logits[0]), special.expit(logits[1:].reshape(2, 1, 4))
        return -np.log([1 - share, share] @ np.where(y, says_one, 1 - says_one).prod(axis=2)).sum()

    best = optimize.minimize(loss, [0] + [-1] * 4 + [1] * 4)
    fit = EM(tolerance=1e-12).fit(labels)
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=1e-5)
    expected = special.expit(best.x[1:].reshape(2, 4).T).ravel()
    assert fit.confusion[1].to_numpy() == pytest.approx(expected, abs=1e-3)


def test_reports_that_it_did_not_converge():
    with pytest.warns(bc.ConvergenceWarning, match="2 iterations"):
        fit = EM(max_iterations=2).fit(crowd(200, [0.6, 0.7, 0.9], seed=0)[0])
    assert not fit.converged
    assert "not converged" in repr(fit)


@pytest.mark.parametrize("options", [{"max_iterations": 0}, {"tolerance": 0}, {"tolerance": "x"}])
def test_bad_options_are_named(options):
    with pytest.raises(bc.DataError, match=next(iter(options))):
        EM(**options)
