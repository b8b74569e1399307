"""The readers of labels and of scores."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError, DataWarning, warn
from bayescal.core.wording import listed, option
from bayescal.data import Labels, Scores
from bayescal.data.coding.column import meaning
from bayescal.data.coding.log import AbsentError, Log
from bayescal.data.coding.rows import Coding, Rows, make_labels, make_scores, offered_classes
from bayescal.data.ratings import Ratings
from bayescal.io import exports
from bayescal.io.features import TABLES, with_features
from bayescal.io.formats import open_source
from bayescal.io.gold import (
    Known,
    drawn_with,
    gold_of,
    read_chances,
    read_gold,
    reference_mask,
    with_gold_labels,
    with_gold_scores,
)
from bayescal.io.questions import CHOSEN, doubt_criteria, named_weights, read_questions, weights_of
from bayescal.io.request import Request, as_list, one_of
from bayescal.io.table import key

type Listed = Iterable[Any] | str | None

_DUPLICATES = ("keep", "first", "last", "error")
_ATTACHED = ("gold", "gold_chance", "reference", *TABLES)
_NOT_KEPT = (*_ATTACHED, "source", "gold_is_random", "groups", "weights")
_OFF = ("expertise", "cluster")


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
    where: Mapping[Hashable, Any] | str | None = None,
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
    gold_chance: Any = None,
    reference: Listed = None,
    cluster: Hashable | list[Any] | None = None,
    probabilities: Listed | Mapping[Any, Hashable] = None,
    probability: Hashable | None = None,
    features: Any = None,
    classifier: Any = None,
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
        the columns to read. A dotted path, such as ``"meta.judge"``, names a nested field.
    levels : list, optional
        The levels of expertise, low to high. Numbers, and words such as low, medium and high,
        need none. More than 10 different numbers are put in at most 5 bins.
    classes : list, optional
        The possible answers, in the order wanted. Any other label is an error.
    gold : mapping, Series, DataFrame or path, optional
        The known class of some items. Gold that matches no item or class is warned of.
    missing : list, optional
        Words or numbers that mean no answer. A blank always does. An empty list says that a
        number such as 99 or -1 is meant, which would otherwise be refused as a likely code.
    duplicates : {"keep", "first", "last", "error"}, optional
        What to do when one rater rated one item more than once. The default keeps every
        rating and warns, except that Label Studio and EasyChair keep the latest.
    layout : {"long", "wide", "items-in-rows", "items-in-columns"}, optional
        One rating in each row, or a matrix. By default the column names decide.
    ignore : list, optional
        Columns, and rows of a wide table, that hold no ratings.
    where : mapping or str, optional
        Read only the rows that have these values, as in ``{"valid": True}`` or ``"round=1|2"``.
    format : str, optional
        ``"hotcrp"``, ``"openreview"``, ``"easychair"``, ``"cmt"``, ``"labelstudio"``,
        ``"mturk"``, ``"toloka"``, ``"prodigy"``, ``"argilla"``, ``"qualtrics"``,
        ``"googleforms"``, ``"inspect"``, ``"promptfoo"`` or ``"table"``.
        By default the content decides.
    sheet : str, optional
        The name of the sheet to read from a workbook, or the key of a list of JSON records.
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
    gold_chance : Series, mapping, DataFrame or path, optional
        The chance with which each gold item was drawn, as ``fit.sample_gold`` gives it. It implies
        `gold_is_random`. A column ``chance`` in the table of gold serves too.
    reference : list, optional
        The raters whose judgment is the truth that the others try to match.
    cluster : str, optional
        The column that groups items, such as the prompt that they answer. One with a usual name,
        such as ``prompt``, ``conversation`` or ``question_id``, is found; ``"none"`` reads none.
    probabilities : list or mapping, optional
        The columns of each rater's probability of each class, named like ``yes`` or ``p_yes``, or
        by class in a mapping. Percentages and natural logarithms serve. With no column of labels,
        the label is the likeliest class.
    probability : str, optional
        The column of the rater's probability of the label that they gave.
    features : DataFrame or path, optional
        Numbers for each item, such as embeddings, with the ids as the index or in a column
        ``item``. It must hold every labelled item, and may hold others.
    classifier : DataFrame or path, optional
        The same, with a classifier's probability of each class, made out of fold.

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
    given = dict(locals())
    several = isinstance(label, list | pd.Index | np.ndarray)
    request = Request.of(
        given,
        exports.FORMATS,
        kind="label",
        probabilities=_probability_columns(probabilities, probability),
        value=None if several else label,
        asked=(as_list("label", label) if several else None) or (),
        multilabel=bool(multilabel),
        order=as_list("classes", classes) or (),
        duplicates=one_of("duplicates", duplicates, _DUPLICATES),
    )
    if request.probabilities and (several or multilabel):
        raise DataError(f"Probabilities are of one column of labels. Use {option('question')}.")
    coding = coding_of(request, levels, missing, ordered=bool(ordered))
    return _read(Labels, given, request, coding, _labels)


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
    where: Mapping[Hashable, Any] | str | None = None,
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
    gold_chance: Any = None,
    reference: Listed = None,
    cluster: Hashable | list[Any] | None = None,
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
        Which end of the numbers is the better. By default it is the high one, unless wording such
        as ``1 - Exceptional`` says otherwise. Results stay in the units of the scores, and rank 1
        is always the best.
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
    given = dict(locals())
    weights = named_weights(weights)
    if criteria is None and isinstance(weights, dict):
        criteria = list(weights)
    request = Request.of(
        given,
        exports.FORMATS,
        kind="score",
        value=score,
        asked=as_list("criteria", criteria) or (),
        finds_overall=weights is None,
        order=as_list("scale", scale) or (),
        duplicates=one_of("duplicates", duplicates, (*_DUPLICATES, "mean")),
    )
    coding = coding_of(request, levels, missing, best=one_of("best", best, ("high", "low")))
    if best is None and scale is None and key(score) in ("rank", "ranking", "place", "position"):
        raise DataError(f"Set {option('best')} to 'low' if the lowest {score} is the best.")
    return _read(Scores, given | {"weights": weights}, request, coding, _scores)


def coding_of(request: Request, levels: Listed, missing: Listed, **own: Any) -> Coding:
    """Check the options that say how cells are coded."""
    return Coding(
        levels=as_list("levels", levels),
        missing=request.missing,
        duplicates=request.duplicates,
        decimal=request.decimal,
        trusted=missing is not None and not any(map(str, request.missing)),
        **own,
    )


def _probability_columns(each: Any, own: Hashable | None) -> dict[Any, Hashable]:
    if each is not None and own is not None:
        raise DataError(f"Give {option('probabilities')} or {option('probability')}, not both.")
    if not isinstance(own, Hashable):
        raise DataError(f"{option('probability')} names one column; use {option('probabilities')}.")
    if isinstance(each, Mapping):
        return dict(each)
    names = as_list("probabilities", each)
    return {name: name for name in names} if names else {} if own is None else {None: own}


def _read[Data: (Labels, Scores)](
    kind: type[Data],
    given: dict[str, Any],
    request: Request,
    coding: Coding,
    make: Callable[[Rows, Coding, Request, Data | None, dict[str, Any]], Data],
) -> Data:
    """Read labels or scores. Those that were read before keep all that the options leave unsaid."""
    source, known = given["source"], None
    earlier = source if isinstance(source, kind) else None
    if earlier is None and isinstance(source, Ratings):
        raise DataError(f"Expected {kind.kind.name}, but these were read as {source.kind.name}.")
    recodes = request != Request(kind=request.kind) or coding != Coding() or given.get("weights")
    if earlier is None or recodes:
        rows, request, coding = _read_rows(source, request, coding)
        data = make(rows, coding, request, earlier, given)
        if rows.gold is not None and kind is Labels:
            known = Known(rows.item, rows.gold, rows.question)
        if given["duplicates"] is None and rows.duplicates != "keep":  # the format's own rule
            given = given | {"duplicates": rows.duplicates}
    elif given["gold_is_random"] or any(given.get(name) is not None for name in _ATTACHED):
        data = earlier
    else:
        return earlier
    gold = given["gold"]
    if gold is None and earlier is not None and recodes:
        gold = gold_of(earlier) or None
    if gold is not None:
        asked = data.questions if kind is Labels else None
        known = read_gold(gold, request, [] if asked is None else list(asked))
    data = _with_truth(data, earlier, known, given, request)
    if isinstance(data, Labels):
        tables = {n: getattr(earlier, n, None) if given[n] is None else given[n] for n in TABLES}
        data = with_features(data, **tables, request=request)
    return with_log(data, earlier, request.log, given)


def _read_rows(source: Any, request: Request, coding: Coding) -> tuple[Rows, Request, Coding]:
    own_order = None
    if isinstance(source, Labels | Scores):
        own = source.classes if isinstance(source, Labels) else source.scale
        missing = set(map(meaning, coding.missing))
        own_order = None if own is None else [v for v in own if meaning(v) not in missing]
        levels = coding.levels or (None if source.expertise is None else [*source.levels])
        coding = replace(coding, trusted=True, levels=levels if request.wants_expertise else None)
        source, request = _own_table(source, request)
    opened, request = exports.recognised(open_source(source, request), request)
    rows = read_questions(opened, request, exports.read)
    if coding.levels and rows.expertise is None:
        raise AbsentError(
            f"{option('levels')} was given, but no expertise was read. Name its column with "
            f"{option('expertise')}.",
            "levels",
        )
    return rows, request, replace(coding, order=request.order or own_order)


def _own_table(data: Labels | Scores, request: Request) -> tuple[pd.DataFrame, Request]:
    """Return ratings as a table, and the request with its further columns named."""
    frame = data.to_frame()
    own: dict[str, Any] = {"covariates": request.covariates or list(data.covariates)}
    if request.cluster is None:
        own["cluster"] = False if data.cluster is None else data.cluster
    if isinstance(data, Labels) and data.probabilities is not None:
        own["probabilities"] = {name: f"p({name})" for name in data.classes}
    if data.questions is not None:
        frame["question"] = pd.Categorical(frame["question"], data.questions, ordered=True)
        own["question"], rated = "question", set(frame["question"])
        if isinstance(data, Scores) and data.criteria is not None:
            own["asked"] = request.asked or [name for name in data.criteria if name in rated]
            overall = data.has_overall and request.finds_overall and data.questions[-1] in rated
            own["overall"] = data.questions[-1] if overall else None
    return frame, replace(request, **own)


def _labels(
    rows: Rows, coding: Coding, request: Request, earlier: Labels | None, given: dict[str, Any]
) -> Labels:
    if request.multilabel:
        return make_labels(rows, replace(coding, order=CHOSEN, ordered=False), request.log)
    ordered = coding.ordered or (earlier is not None and earlier.ordered)
    labels = make_labels(rows, replace(coding, ordered=ordered), request.log)
    if given["classes"] is None and (earlier is None or earlier.offered is not None):
        return replace(labels, offered=offered_classes(labels))
    return labels


def _scores(
    rows: Rows, coding: Coding, request: Request, earlier: Scores | None, given: dict[str, Any]
) -> Scores:
    if earlier is not None:
        coding = replace(coding, best=coding.best or earlier.best)
    scores = _with_weights(make_scores(rows, coding, request.log), given["weights"], earlier)
    doubt_criteria(scores, request.log)
    return scores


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
    data: Data, earlier: Data | None, known: Known | None, given: dict[str, Any], request: Request
) -> Data:
    """Attach any gold, and record how it was drawn and whose judgment is the truth."""
    if known is not None and isinstance(data, Labels):
        data = with_gold_labels(data, known, request.log)
    elif known is not None:
        data = with_gold_scores(data, known, request.decimal, request.log)
    is_random, reference = given["gold_is_random"], given["reference"]
    chance = None if known is None else known.chance
    if (
        earlier is not None
        and given["gold"] is None
        and (data.gold is None) == (earlier.gold is None)
    ):
        is_random = is_random or earlier.gold_is_random
        if earlier.gold_chance is not None:
            chance = pd.Series(earlier.gold_chance, earlier.items).dropna()
    if given["gold_chance"] is not None:
        chance = read_chances(given["gold_chance"], data.items, request)
    if reference is None and earlier is not None and earlier.reference is not None:
        reference = earlier.raters[earlier.reference]
    names = as_list("reference", reference)
    mask = None if names is None else reference_mask(names, data.raters)
    if (is_random or chance is not None) and data.gold is None and mask is None:
        flag = "gold_is_random" if chance is None else "gold_chance"
        blank = " Fill in the answers of the list." * (known is not None)
        raise DataError(f"{option(flag)} needs {option('gold')} for some rated items.{blank}")
    data = replace(data, gold_is_random=bool(is_random), gold_chance=None, reference=mask)
    if chance is None:
        return data
    if data.gold is None:
        checked = np.isin(np.arange(data.n_items), data.item[np.asarray(mask)[data.rater]])
    else:
        checked = data.has_gold
    chances = drawn_with(chance, data.items, checked, request.log)
    return replace(data, gold_is_random=True, gold_chance=chances)


def with_log[Data: Ratings](
    data: Data, source: Data | None, log: Log, given: Mapping[str, Any]
) -> Data:
    """Warn of the doubts, and keep the whole record with the data."""
    for doubt in log.doubts:
        warn(doubt, DataWarning)
    unrated: tuple[Any, ...] = data.reading.unrated
    options = {name: _plain(value) for name, value in given.items() if name not in _NOT_KEPT}
    options = {n: v for n, v in options.items() if v is not None and (v is not False or n in _OFF)}
    if source is not None:
        options = source.reading.options | options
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
        options=options,
    )
    return replace(data, reading=reading)


def _plain(option: Any) -> Any:
    """Return an option in a form that can be saved."""
    if isinstance(option, Mapping):
        return dict(option)
    return list(option) if isinstance(option, Iterable) and not isinstance(option, str) else option
