"""One self-contained HTML page about a fit, for people who write no Python."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Unpack, cast

import pandas as pd

from bayescal.core.errors import BayescalWarning
from bayescal.core.files import PathLike, check_no_table, replacing
from bayescal.crowd.questions import QuestionsFit
from bayescal.decisions.terms import Conditions, Quota
from bayescal.inference import BayesianFit
from bayescal.plots.style import require_bayesian
from bayescal.report.labels import describe_questions
from bayescal.report.page import render
from bayescal.report.shared import describe_fit
from bayescal.report.view import View


def write_report(
    result: Any,
    path: PathLike,
    *,
    k: Quota = None,
    titles: Mapping[Any, str] | pd.Series | None = None,
    hide: Iterable[Any] | None = (),
    anonymize: bool = False,
    lottery_seed: int | None = None,
    **conditions: Unpack[Conditions],
) -> None:
    """Write the page of a Bayesian fit. Its ``report`` method documents the arguments."""
    fit = cast("BayesianFit | QuestionsFit", result)
    main: BayesianFit = fit[fit.questions[0]] if isinstance(fit, QuestionsFit) else fit
    require_bayesian(main)
    check_no_table(path)
    kind = fit.data.kind
    if unknown := conditions.keys() - Conditions.__annotations__:
        raise TypeError(f"report() got an unexpected keyword argument {unknown.pop()!r}")
    if isinstance(among := conditions.get("among"), Iterator):
        conditions["among"] = list(among)  # it is read more than once
    view = View(fit.data, main, titles=titles, hide=hide, anonymize=anonymize)
    with replacing(path) as scratch, warnings.catch_warnings():
        # They may name hidden items and raters. The page words the findings by itself.
        warnings.simplefilter("ignore", BayescalWarning)
        selection = {"k": k, "lottery_seed": lottery_seed, **conditions}
        if isinstance(fit, QuestionsFit):
            page = render("questions.html", describe_questions(fit, view, **selection))
        else:
            job = kind.load("report")(fit, view, **selection)
            page = render(f"{kind.name}.html", describe_fit(fit, view) | job)
        scratch.write_text(page, encoding="utf-8", errors="xmlcharrefreplace")
