"""What a fit of labels doubts."""

import numpy as np
import pandas as pd

import bayescal as bc
from bayescal.crowd.findings import shifted_shares


def test_known_answers_raise_no_doubt_about_the_shares():
    truth = pd.Series(np.arange(200) < 30).astype(int)
    table = pd.DataFrame({"item": np.arange(600) // 3, "rater": np.arange(600) % 3})
    table["label"] = (table["item"] < 120).astype(int)
    votes = pd.crosstab(table["item"], table["label"]).to_numpy()
    assert shifted_shares(bc.read_labels(table), votes, truth.to_numpy())
    assert not shifted_shares(bc.read_labels(table, gold=truth), votes, truth.to_numpy())
