"""What a page's readers may see. Every item and rater reaches the page through here."""

import hashlib
from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.wording import listed, option
from bayescal.data import Scores
from bayescal.data.ratings import Ratings
from bayescal.inference import Posterior
from bayescal.plots.style import known


class View:
    """The items and raters of a fit that may be shown, and the names that they go by.

    Attributes
    ----------
    data : Ratings
        The fit's ratings; with criteria, one score for each review.
    items : pandas.Index
        The items that are not hidden.
    rating_shown : numpy.ndarray
        For each of those ratings, whether its item is among them.
    unrated : list
        The items that were read without a rating, and are not hidden.
    titles : dict
        The titles of the items shown.
    rater_names : pandas.Series
        Names or codes, by the ids of those who rated an item shown, in the order to list them.
    """

    def __init__(
        self,
        data: Ratings,
        posterior: Posterior,
        *,
        titles: Mapping[Any, str] | pd.Series | None,
        hide: Iterable[Any] | None,
        anonymize: bool,
    ) -> None:
        self.data = data = data.combined if isinstance(data, Scores) else data
        unrated = pd.Index(data.reading.unrated, dtype=object, tupleize_cols=False)
        everything = data.items.astype(object).append(unrated)
        hidden = known(() if hide is None else hide, everything, "item to hide with the id")
        item_shown = ~data.items.isin(hidden)
        if not item_shown.any():
            raise DataError(f"{option('hide')} names every item, which leaves nothing to report.")

        self.hides, self.anonymous = bool(hidden), anonymize
        self.items = data.items[item_shown]
        self.rating_shown = data.among(item_shown)
        self.unrated = list(unrated[~unrated.isin(hidden)])
        self.titles = _titles(titles, data.items, self.items)

        counts = np.bincount(data.rater[self.rating_shown], minlength=data.n_raters)
        self._counts = pd.Series(counts, data.raters)
        names = pd.Series(
            _codes(posterior, data.n_raters) if anonymize else data.raters, data.raters
        )[counts > 0]
        self.rater_names = names.sort_values() if anonymize else names

    def of_part(self, data: Ratings) -> Self:
        """Return the view of some of the ratings, in which raters go by the same names."""
        part, shown = copy(self), data.items.isin(self.items)
        part.data, part.items, part.rating_shown = data, data.items[shown], shown[data.item]
        counts = np.bincount(data.rater[part.rating_shown], minlength=data.n_raters)
        part._counts = pd.Series(counts, data.raters)
        part.rater_names = self.rater_names[self.rater_names.index.isin(data.raters[counts > 0])]
        return part

    def of_items(self, table: pd.DataFrame) -> pd.DataFrame:
        """Keep the rows of the items shown."""
        return table[table.index.isin(self.items)]

    def of_raters(self, table: pd.DataFrame) -> pd.DataFrame:
        """Keep and rename the rows of the raters shown; ``n`` counts only the items shown."""
        table = table.loc[self.rater_names.index]
        if "n" in table.columns:
            table = table.assign(n=self._counts)
        return table.set_axis(pd.Index(self.rater_names.to_numpy(), name="rater"))

    def naming(self, items: pd.Index) -> dict[str, list[str]]:
        """Return the table columns that say which items these are."""
        columns = {"Item": [str(item) for item in items]}
        if self.titles:
            columns["Title"] = [self.titles.get(item, "") for item in items]
        return columns


def _titles(
    titles: Mapping[Any, str] | pd.Series | None, fitted: pd.Index, shown: pd.Index
) -> dict[Any, str]:
    if titles is None:
        return {}
    if not isinstance(titles, Mapping | pd.Series):
        raise DataError(f"titles= maps each item to its title, unlike a {type(titles).__name__}.")
    given = dict(titles.items())
    if given and not any(item in given for item in fitted):
        raise DataError(
            f"No id in {option('titles')} matches an item: they look like {listed(given, 3)}, "
            f"and the items like {listed(shown[:3])}."
        )
    return {item: str(given[item]) for item in shown if not pd.isna(given.get(item))}


def _codes(posterior: Posterior, count: int) -> list[str]:
    """Number the raters in an order that is the same for every page of one fit, but secret.

    The seed is printed on the page, so the shuffle is keyed by the draws, which are not.
    """
    key = hashlib.sha256()
    for name in sorted(posterior.draws):
        key.update(posterior.draws[name][:, -1].tobytes())
    numbers = np.random.default_rng(int.from_bytes(key.digest())).permutation(count) + 1
    return [f"Rater {number:0{len(str(count))}}" for number in numbers]
