"""What a page's readers may see. Every item and rater reaches the page through here."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import replace
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.wording import option, quoted
from bayescal.data import Scores
from bayescal.data.ids import natural_order
from bayescal.data.ratings import Ratings
from bayescal.inference import BayesianFit
from bayescal.inference.findings import Finding
from bayescal.plots.ranks import titles_of
from bayescal.plots.style import interval, known
from bayescal.report.page import Columns, Ids, figures, spans

_LETTERS = "bcdfghjkmnpqrstvwxz"  # they make no number and no name
_OF_DESIGN = {"groups"}  # findings about who met whom, which tell no result
_SENTENCE = re.compile(r"(?<=[.?!]) (?=[A-Z{])")
_FOR_PROGRAMMERS = re.compile(r"\w=|--\w|\b(fit|bc|bayescal)\.\w")


class View:
    """The items and raters of a fit that may be shown, and the names that they go by.

    Attributes
    ----------
    data : Ratings
        The fit's ratings; with criteria, one score for each review.
    items : pandas.Index
        The rated items that are not hidden.
    item_shown, rating_shown : numpy.ndarray
        For each item of the data, and each rating, whether it is of those alone.
    unrated : list
        The items that have no rating and no result, and are not hidden.
    titles : dict
        The titles of the items.
    rater_names : pandas.Series
        Names or codes, by the ids of those who rated an item shown, in the order to list them.
    interval : str
        What the fit's intervals are called.
    """

    def __init__(
        self,
        data: Ratings,
        fit: BayesianFit,
        *,
        titles: Mapping[Any, str] | pd.Series | None,
        hide: Iterable[Any] | None,
        anonymize: bool,
    ) -> None:
        data = data.combined if isinstance(data, Scores) else data
        judged = data.items.astype(object).append(fit.items.index.astype(object))  # type: ignore[attr-defined]
        unrated = pd.Index(data.reading.unrated, dtype=object, tupleize_cols=False)
        everything = judged.append(unrated).unique()
        self._hidden = known(() if hide is None else hide, everything, "item to hide with the id")
        if data.items.isin(self._hidden).all():
            raise DataError(f"{option('hide')} names every item, which leaves nothing to report.")

        self.hides, self.anonymous = bool(self._hidden), anonymize
        self.interval = interval(fit.ci_prob)
        self.unrated = list(unrated[~unrated.isin([*self._hidden, *judged])])
        self.titles = titles_of(titles, everything)
        self.titles = {item: self.titles[item] for item in self.titles.keys() - set(self._hidden)}
        names = pd.Series(_codes(fit, data.raters) if anonymize else data.raters, data.raters)
        self.rater_names = names.sort_values() if anonymize else names
        self._narrow_to(data)

    def of_part(self, data: Ratings) -> Self:
        """Return the view of some of the ratings, in which raters go by the same names."""
        part = copy(self)
        part._narrow_to(data)
        return part

    def _narrow_to(self, data: Ratings) -> None:
        self.data, self.item_shown = data, ~data.items.isin(self._hidden)
        self.items, self.rating_shown = data.items[self.item_shown], data.among(self.item_shown)
        counts = np.bincount(data.rater[self.rating_shown], minlength=data.n_raters)
        self._counts = pd.Series(counts, data.raters)
        self.rater_names = self.rater_names[self.rater_names.index.isin(data.raters[counts > 0])]

    def of_items(self, table: pd.DataFrame) -> pd.DataFrame:
        """Keep the rows of the items shown."""
        return table[~table.index.isin(self._hidden)]

    def of_raters(self, table: pd.DataFrame) -> pd.DataFrame:
        """Keep and rename the rows of the raters shown; ``n`` counts only the items shown."""
        table = table.loc[self.rater_names.index]
        if "n" in table.columns:
            table = table.assign(n=self._counts)
        return table.set_axis(pd.Index(self.rater_names.to_numpy(), name="rater"))

    def of_levels(self, table: pd.DataFrame) -> pd.DataFrame:
        """Keep the rows of the levels that rated an item shown; none if there is one level."""
        counts = np.bincount(self.data.level[self.rating_shown], minlength=self.data.n_levels)
        return table.assign(n=counts)[(counts > 0) & (len(counts) > 1)]

    @staticmethod
    def in_order(items: Iterable[Any]) -> pd.Index:
        """Sort ids as a reader would look for them."""
        ids = pd.Index(list(items), dtype=object, tupleize_cols=False)
        return ids[natural_order(ids.to_numpy())]

    def naming(self, items: pd.Index) -> Columns:
        """Return the table columns that say which items these are."""
        columns: Columns = {"Item": Ids(map(str, items))}
        if self.titles:
            columns["Title"] = [self.titles.get(item, "") for item in items]
        return columns

    def workloads(self, heading: str, table: pd.DataFrame, noun: str) -> Columns:
        """Name rows of raters or levels, and count their ratings unless that could name them."""
        names: Columns = {heading: Ids(map(str, table.index))}
        return names if self.anonymous else names | {noun: figures(table["n"])}

    def estimate(self, table: pd.DataFrame, name: str, spec: str) -> Columns:
        """Return the columns of an estimate and its interval, if the table has it."""
        if name not in table:
            return {}
        bounds, words = (table[f"{name}_lower"], table[f"{name}_upper"]), name.replace("_", " ")
        return {
            words.capitalize(): figures(table[name], spec),
            f"{self.interval} of {words}": spans(*bounds, spec),
        }

    def findings(self, findings: Iterable[Finding]) -> list[str]:
        """Word what a fit found, without its advice to programmers."""
        names, told = self.rater_names.to_dict(), []

        def item(id_: Any) -> str:
            return "another" if id_ in self._hidden else quoted(id_)

        def rater(id_: Any) -> str:
            return quoted(names[id_]) if id_ in names else "another"

        for finding in findings:
            # It goes whichever items it is about, or its absence would tell of a hidden one.
            if self.hides and finding.items and finding.kind not in _OF_DESIGN:
                continue
            if finding.raters and not names.keys() & set(finding.raters):
                continue
            unnamed = self.anonymous and finding.items  # an item could tell whose code it is
            plain = replace(finding, text=_without(_FOR_PROGRAMMERS, finding.text) or finding.text)
            told.append(plain.words(item, (lambda _: "(unnamed)") if unnamed else rater))
        return list(dict.fromkeys(told))

    def note(self, text: str) -> str:
        """Return a fit's note on its method, less any figures that would count hidden items."""
        text = _without(_FOR_PROGRAMMERS, text)
        return _without(re.compile(r"\d"), text) if self.hides else text


def _without(pattern: re.Pattern[str], text: str) -> str:
    return " ".join(part for part in _SENTENCE.split(text) if not pattern.search(part))


def _codes(fit: BayesianFit, raters: pd.Index) -> list[str]:
    """Give the raters codes that are the same on every page of one fit, and are nobody's id.

    The seed is printed on the page, so the shuffle is keyed by the draws, which are not.
    """
    key = hashlib.sha256()
    for name in sorted(fit.posterior.draws):
        key.update(fit.posterior.draws[name][:, -1].tobytes())
    length = max(3, int(np.log(2 * len(raters)) / np.log(len(_LETTERS))) + 1)
    ids = {str(rater).casefold().removeprefix("anon-") for rater in raters}
    free = [code for code in map("".join, product(_LETTERS, repeat=length)) if code not in ids]
    rng = np.random.default_rng(int.from_bytes(key.digest()))
    return [f"anon-{code}" for code in rng.choice(free, len(raters), replace=False)]
