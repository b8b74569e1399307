"""Fits that are nothing but draws of quality, as the base classes' contract allows."""

import numpy as np
import pandas as pd

from bayescal.data import Scores
from bayescal.decisions.fit import QualityFit


class Point(QualityFit):
    _draws = _plain_quality = None
    _sign, _worst_quality = 1, 0.0

    def __init__(self, draws, *, plain=None, sign=1, seed=0):
        self._draws, self._sign, self.seed = np.atleast_2d(draws).astype(float), sign, seed
        self._plain_quality = self._draws.mean(axis=0) if plain is None else np.array(plain, float)
        item = np.arange(self._draws.shape[1])
        self.data = Scores.from_codes(item, 0 * item, self._plain_quality)

    @property
    def items(self):
        return pd.DataFrame(self._quality_columns())

    def explain(self):
        return ""


class Drawn(Point):
    _has_posterior = True


def normal(mean, sd=0.5, *, draws=1000, seed=0):
    noise = np.random.default_rng(seed).standard_normal((draws, len(mean)))
    return Drawn(np.array(mean) + sd * noise, seed=seed)


def chosen(table):
    return table.index[table["selected"]].tolist()
