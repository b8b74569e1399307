"""One self-contained HTML page about a fit, for people who write no Python."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from bayescal.core.errors import BayescalWarning, DataError
from bayescal.core.files import PathLike, check_no_table, replacing
from bayescal.core.wording import option
from bayescal.plots.checks import require_bayesian
from bayescal.report.page import render
from bayescal.report.shared import describe_fit
from bayescal.report.view import View


def write_report(
    fit: Any,
    path: PathLike,
    *,
    k: int | None = None,
    titles: Mapping[Any, str] | pd.Series | None = None,
    hide: Iterable[Any] | None = (),
    anonymize: bool = False,
    among: Iterable[Any] | None = None,
    lottery_seed: int | None = None,
) -> None:
    """Write the page of a Bayesian fit. Its ``report`` method documents the arguments."""
    require_bayesian(fit)
    check_no_table(path)
    kind = fit.data.kind
    if k is None and (among is not None or lottery_seed is not None):
        raise DataError(
            f"{option('among')} and {option('lottery_seed')} need k=, the number to select."
        )
    view = View(fit, titles=titles, hide=hide, anonymize=anonymize)
    with replacing(path) as scratch, warnings.catch_warnings():
        # They may name hidden items and raters. The page states each doubt in its own words.
        warnings.simplefilter("ignore", BayescalWarning)
        job = kind.load("report")(fit, view, k=k, among=among, lottery_seed=lottery_seed)
        page = render(f"{kind.name}.html", describe_fit(fit, view) | job)
        scratch.write_text(page, encoding="utf-8", errors="xmlcharrefreplace")
