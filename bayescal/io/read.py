"""The readers of labels and of scores."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError, DataWarning, warn
from bayescal.core.wording import listed, option
from bayescal.data import Labels, Scores
from bayescal.data.coding.gold import Known, reference_mask, with_gold_labels, with_gold_scores
from bayescal.data.coding.log import Log
from bayescal.data.coding.rows import Coding, Rows, make_labels, make_scores, offered_classes
from bayescal.data.ratings import Ratings
from bayescal.io import again, exports
from bayescal.io.criteria import doubt_criteria, named_weights, weights_of
from bayescal.io.formats.sources import Source, open_source
from bayescal.io.gold import read_gold
from bayescal.io.layouts.choice import read_table
from bayescal.io.multilabel import CHOSEN
from bayescal.io.questions import read_questions
from bayescal.io.request import Request, as_list, one_of

type Listed = Iterable[Any] | str | None

_DUPLICATES = ("keep", "first", "last", "error")


def read_labels(
    source: Any,
    *,
    item: Hashable | list[Any] | None = None,
    rater: Hashable | list[Any] | None = None,
    label: Hashable | list[Any] | None = None,
    expertise: Hashable | None = None,
    levels: Listed = None,
    classes: Listed = None,
    gold: Any = None,
    missing: Listed = None,
    duplicates: str | None = None,
    layout: str | None = None,
    ignore: Listed = None,
    format: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    groups: Any = None,
    invitation: str | None = None,
    keep_rejected: bool = False,
    covariates: Listed = None,
    question: Hashable | None = None,
    multilabel: bool = False,
    ordered: bool = False,
    gold_is_random: bool = False,
    reference: Listed = None,
) -> Labels:
    """Read class labels from a file, a labelling tool's export or a frame.

    Wherever a list is asked for, one text with commas between the entries serves too.

    Parameters
    ----------
    source : path, list of paths, pandas or Polars DataFrame, or Labels
        CSV, TSV, xlsx, xls, ods, Parquet, JSON or JSON Lines, told apart by content; ``"-"`` is
        standard input. The files of a list, a folder or a zip are read together and, where no
        column names the rater, each file is one. Ids read from a file are text, and ids in a
        frame keep their type.
    item, rater, label, expertise : str, optional
        The columns, or an export's questions, where their names are not the usual ones.
        ``expertise=False`` or ``"none"`` leaves expertise unread. A list for `label` names
        several questions, with a column each. A list for `item` or `rater` makes one id of
        several columns, joined by ``|``; or, if `layout` gives that role a column each, it names
        the columns to read.
    levels : list, optional
        The levels of expertise, low to high. Numbers, and words such as low, medium and high,
        need none. More than 10 different numbers are put in at most 5 bins.
    classes : list, optional
        The possible answers, in the order wanted. Any other label is an error.
    gold : mapping, Series, DataFrame or path, optional
        The known class of some items. Gold that matches no item or class is warned of.
    missing : list, optional
        Words that mean no answer. A blank always does.
    duplicates : {"keep", "first", "last", "error"}, optional
        What to do when one rater rated one item more than once. The default keeps every
        rating and warns, except that Label Studio and EasyChair keep the latest.
    layout : {"long", "wide", "items-in-rows", "items-in-columns"}, optional
        One rating in each row, or a matrix. By default the column names decide.
    ignore : list, optional
        Columns, and rows of a wide table, that hold no ratings.
    format : str, optional
        ``"hotcrp"``, ``"openreview"``, ``"easychair"``, ``"cmt"``, ``"labelstudio"``,
        ``"mturk"``, ``"toloka"``, ``"prodigy"``, ``"argilla"``, ``"qualtrics"``,
        ``"googleforms"`` or ``"table"``. By default the content decides.
    sheet : str, optional
        The name of the sheet to read from a workbook.
    encoding : str, optional
        For text that is not UTF-8, UTF-16 or Windows-1252.
    separator : str, optional
        The mark between the cells of a text file, or ``"tab"``. By default the content decides.
    decimal : {".", ","}, optional
        The decimal mark, where a number such as ``1,234`` leaves it in doubt.
    groups : path or list, optional
        OpenReview's groups, which say who is behind each anonymous signature.
    invitation : str, optional
        OpenReview's name for a review, if it is not ``Official_Review``.
    keep_rejected : bool, default False
        Whether to keep work that was rejected on Mechanical Turk or Toloka, and papers that
        were withdrawn or desk-rejected on OpenReview.
    covariates : list, optional
        Further columns to keep, such as a system, a track or a week. Each belongs to the item,
        the rater or the single rating, by where it is constant.
    question : str, optional
        The column that says which of several questions each row answers.
    multilabel : bool, default False
        Whether cells hold lists of labels. Each label becomes a question, with the classes False
        and True, and `classes` lists the labels.
    ordered : bool, default False
        Whether the classes run from low to high: in the order of `classes`, or else as numbers.
    gold_is_random : bool, default False
        Whether the items with gold are a random sample of all the items. With no gold, it says
        this of the items that the reference raters rated.
    reference : list, optional
        The raters whose judgment is the truth that the others try to match.

    Returns
    -------
    Labels
        Print it, or see its ``reading``, for the rows that were dropped and why.

    Raises
    ------
    DataError
        If the input is bad or ambiguous.

    Examples
    --------
    >>> frame = pd.DataFrame({"task": [1, 1], "worker": ["a", "b"], "label": ["cat", "dog"]})
    >>> read_labels(frame)
    2 labels of 1 item by 2 raters, in 2 classes ('cat', 'dog').
    Read 'task' as the item, 'worker' as the rater.
    """
    several = isinstance(label, list | pd.Index | np.ndarray)
    request = Request.of(
        locals(),
        exports.FORMATS,
        kind="label",
        value=None if several else label,
        asked=(as_list("label", label) if several else None) or (),
        multilabel=bool(multilabel),
        order=as_list("classes", classes) or (),
        duplicates=one_of("duplicates", duplicates, _DUPLICATES),
    )
    coding = coding_of(request, levels, decimal)
    coding = replace(coding, ordered=bool(ordered))
    earlier = _earlier(source, Labels)
    known = None if earlier is None else again.own_gold_labels(earlier)
    if earlier is not None and _asks_nothing(request, coding):
        if gold is None and reference is None and not gold_is_random:
            return earlier
        labels, known = earlier, None
    else:
        rows = _read_rows(source, request, coding)
        if earlier is not None:
            coding = again.own_orders(earlier, earlier.classes, coding)
            coding = replace(coding, ordered=coding.ordered or earlier.ordered)
        if multilabel:
            coding = replace(coding, order=CHOSEN, ordered=False)
        labels = make_labels(rows, coding, request.log)
        if classes is None and not multilabel and (earlier is None or earlier.offered is not None):
            labels = replace(labels, offered=offered_classes(labels))
        if rows.gold is not None:
            known = Known(rows.item, rows.gold, rows.question)
    if gold is not None:
        known = read_gold(gold, request, [] if labels.questions is None else [*labels.questions])
    if known is not None:
        labels = with_gold_labels(labels, known, request.log)
    labels = _with_truth(labels, earlier, gold, gold_is_random, reference)
    return with_log(labels, earlier, request.log)


def read_scores(
    source: Any,
    *,
    item: Hashable | list[Any] | None = None,
    rater: Hashable | list[Any] | None = None,
    score: Hashable | None = None,
    expertise: Hashable | None = None,
    levels: Listed = None,
    scale: Listed = None,
    missing: Listed = None,
    duplicates: str | None = None,
    layout: str | None = None,
    ignore: Listed = None,
    format: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    groups: Any = None,
    invitation: str | None = None,
    keep_rejected: bool = False,
    covariates: Listed = None,
    question: Hashable | None = None,
    criteria: Listed = None,
    weights: Any = None,
    best: str | None = None,
    gold: Any = None,
    gold_is_random: bool = False,
    reference: Listed = None,
) -> Scores:
    """Read scores from a file, a review system's export or a frame.

    The parameters that are not listed here are those of `read_labels`.

    Parameters
    ----------
    source : path, pandas or Polars DataFrame, or Scores
        A score is a number, which may carry its wording (``6: marginally above``), or an
        option of `scale`. Other text is an error unless it is listed in `missing`.
    score : str, optional
        The column, or an export's question, where its name is not a usual one. With `criteria`
        it is the overall score, and may be left out.
    scale : list, optional
        The options, worst to best. Words and letters need it. They, and numbers that fall,
        count as positions from 1 for the worst.
    duplicates : {"keep", "first", "last", "mean", "error"}, optional
        As for labels. ``"mean"`` averages one rater's scores of one item.
    criteria : list, optional
        The columns, or an export's questions, that score one aspect each. Cells may be blank.
    question : str, optional
        In a table with one row for each criterion, the column that names it. `criteria` and
        `score` may then name its values. A value such as ``overall`` is the overall score.
    weights : list or mapping, optional
        What each criterion counts for, where there is no overall score. By default, the same.
    best : {"high", "low"}, optional
        Which end of the numbers is the better; by default the high one. Results stay in the
        units of the scores, and rank 1 is always the best.
    gold : mapping, Series, DataFrame or path, optional
        The known score of some items.

    Returns
    -------
    Scores
        Print it, or see its ``reading``, for the rows that were dropped and why.

    Raises
    ------
    DataError
        If the input is bad or ambiguous.

    Examples
    --------
    >>> frame = pd.DataFrame({"item": [1, 2], "rater": ["a", "a"], "score": ["B", "A"]})
    >>> read_scores(frame, scale=["C", "B", "A"]).score
    array([2., 3.])
    """
    weights = named_weights(weights)
    if criteria is None and isinstance(weights, dict):
        criteria = list(weights)
    request = Request.of(
        locals(),
        exports.FORMATS,
        kind="score",
        value=score,
        asked=as_list("criteria", criteria) or (),
        finds_overall=weights is None,
        order=as_list("scale", scale) or (),
        duplicates=one_of("duplicates", duplicates, (*_DUPLICATES, "mean")),
    )
    coding = coding_of(request, levels, decimal)
    coding = replace(coding, best=one_of("best", best, ("high", "low")))
    earlier = _earlier(source, Scores)
    known = None if earlier is None else again.own_gold_scores(earlier)
    if earlier is not None and weights is None and _asks_nothing(request, coding):
        if gold is None and reference is None and not gold_is_random:
            return earlier
        scores, known = earlier, None
    else:
        if earlier is not None:
            request = again.own_criteria(earlier, request)
        rows = _read_rows(source, request, coding)
        if earlier is not None:
            coding = again.own_orders(earlier, earlier.scale, coding)
            coding = replace(coding, best=coding.best or earlier.best)
        scores = _with_weights(make_scores(rows, coding, request.log), weights, earlier)
        doubt_criteria(scores, request.log)
    if gold is not None:
        known = read_gold(gold, request)
    if known is not None:
        scores = with_gold_scores(scores, known, coding.decimal, request.log)
    scores = _with_truth(scores, earlier, gold, gold_is_random, reference)
    return with_log(scores, earlier, request.log)


def coding_of(request: Request, levels: Listed, decimal: Any) -> Coding:
    """Check the options that say how cells are coded."""
    return Coding(
        order=request.order or None,
        levels=as_list("levels", levels),
        missing=request.missing,
        duplicates=request.duplicates,
        decimal=one_of("decimal", decimal, (".", ",")),
    )


def _asks_nothing(request: Request, coding: Coding) -> bool:
    return request == Request(kind=request.kind) and coding == Coding()


def _earlier[Data: Ratings](source: Any, kind: type[Data]) -> Data | None:
    """Return the source if it has been read before."""
    if isinstance(source, Ratings) and not isinstance(source, kind):
        given = type(source).__name__
        raise DataError(f"Expected {kind.kind.name}, but these were read as {given}.")
    return source if isinstance(source, kind) else None


def _read_rows(source: Any, request: Request, coding: Coding) -> Rows:
    if isinstance(source, Ratings):
        source, request = again.own_table(source, request)
    rows = read_questions(open_source(source, request), request, _read_one)
    if coding.levels and rows.expertise is None:
        raise DataError(
            f"{option('levels')} was given, but no expertise was read. Name its column with "
            f"{option('expertise')}."
        )
    return rows


def _read_one(opened: Source, request: Request) -> Rows:
    return exports.read(opened, request) or read_table(opened.table(request), request)


def _with_weights(scores: Scores, weights: Any, earlier: Scores | None) -> Scores:
    criteria = scores.criteria
    if criteria is not None and len(criteria) + scores.has_overall < 2:
        raise DataError(
            f"There is only one criterion, {listed(criteria)}. Read it as a plain score, "
            f"or add others in {option('criteria')}."
        )
    if weights is None:
        if earlier is None or earlier.weights is None or scores.has_overall:
            return scores
        weights = pd.Series(earlier.weights, earlier.criteria)[criteria].to_dict()
    if criteria is None or scores.has_overall:
        raise DataError(
            f"{option('weights')} makes an overall score from {option('criteria')}. It needs "
            f"them, and with an overall {option('score')} the weights are learned instead."
        )
    return replace(scores, weights=weights_of(weights, criteria))


def _with_truth[Data: (Labels, Scores)](
    data: Data, earlier: Data | None, gold: Any, is_random: bool, reference: Listed
) -> Data:
    """Record how the gold was drawn, and whose judgment is the truth."""
    if earlier is not None and gold is None and (data.gold is None) == (earlier.gold is None):
        is_random = is_random or earlier.gold_is_random
    if reference is None and earlier is not None and earlier.reference is not None:
        reference = earlier.raters[earlier.reference]
    names = as_list("reference", reference)
    mask = None if names is None else reference_mask(names, data.raters)
    if is_random and data.gold is None and mask is None:
        raise DataError(f"{option('gold_is_random')} needs {option('gold')} for some rated items.")
    return replace(data, gold_is_random=bool(is_random), reference=mask)


def with_log[Data: Ratings](data: Data, source: Data | None, log: Log) -> Data:
    """Warn of the doubts, and keep the whole record with the data."""
    for doubt in log.doubts:
        warn(doubt, DataWarning)
    unrated: tuple[Any, ...] = data.reading.unrated
    if source is not None:
        log.dropped.update(source.reading.dropped)
        log.notes[:0] = source.reading.notes
        log.doubts[:0] = source.reading.doubts
        unrated = (*source.reading.unrated, *unrated)
    reading = replace(
        data.reading,
        dropped=dict(log.dropped),
        unrated=tuple(dict.fromkeys(unrated)),
        notes=tuple(dict.fromkeys(log.notes)),
        doubts=tuple(dict.fromkeys(log.doubts)),
    )
    return replace(data, reading=reading)
