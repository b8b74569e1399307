"""The two readers."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import pandas as pd

from bayescal.core.errors import DataError, DataWarning, warn
from bayescal.core.wording import option
from bayescal.data import Labels, Scores
from bayescal.data.coding.column import meaning
from bayescal.data.coding.gold import with_gold
from bayescal.data.coding.log import Log
from bayescal.data.coding.rows import Coding, Rows, make_labels, make_scores
from bayescal.data.labels import NO_GOLD
from bayescal.io import exports
from bayescal.io.formats.sources import open_source
from bayescal.io.gold import read_gold
from bayescal.io.layouts.long import is_long, read_long
from bayescal.io.layouts.slots import read_slots
from bayescal.io.layouts.wide import read_wide
from bayescal.io.request import LAYOUTS, Request, as_list, one_of

type Listed = Iterable[Any] | str | None

_DUPLICATES = ("keep", "first", "last", "error")


def read_labels(
    source: Any,
    *,
    item: Hashable | None = None,
    rater: Hashable | None = None,
    label: Hashable | None = None,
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
    decimal: str | None = None,
    groups: Any = None,
    invitation: str | None = None,
    keep_rejected: bool = False,
) -> Labels:
    """Read class labels from a file, a labelling tool's export or a frame.

    Wherever a list is asked for, one text with commas between the entries serves too.

    Parameters
    ----------
    source : path, pandas or Polars DataFrame, or Labels
        CSV, TSV, xlsx, Parquet, JSON or JSON Lines, told apart by content. Ids read from a
        file are text, and ids in a frame keep their type.
    item, rater, label, expertise : str, optional
        The columns, or an export's questions, where their names are not the usual ones.
        ``expertise=False`` or ``"none"`` leaves expertise unread.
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
        ``"mturk"``, ``"toloka"`` or ``"table"``. By default the content decides.
    sheet : str, optional
        The name of the sheet to read from a workbook.
    encoding : str, optional
        For text that is not UTF-8, UTF-16 or Windows-1252.
    decimal : {".", ","}, optional
        The decimal mark, where a number such as ``1,234`` leaves it in doubt.
    groups : path or list, optional
        OpenReview's groups, which say who is behind each anonymous signature.
    invitation : str, optional
        OpenReview's name for a review, if it is not ``Official_Review``.
    keep_rejected : bool, default False
        Whether to keep work that was rejected on Mechanical Turk or Toloka.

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
    request = Request(
        kind="label",
        item=item,
        rater=rater,
        value=label,
        expertise=expertise,
        missing=as_list("missing", missing) or (),
        order=as_list("classes", classes) or (),
        ignore=as_list("ignore", ignore) or (),
        layout=one_of("layout", layout, LAYOUTS),
        format=one_of("format", format, exports.FORMATS),
        sheet=sheet,
        encoding=encoding,
        groups=groups,
        invitation=invitation,
        keep_rejected=keep_rejected,
    )
    coding = _coding(request, levels, one_of("duplicates", duplicates, _DUPLICATES), decimal)
    known = None if gold is None else read_gold(gold, request)
    if isinstance(source, Labels) and _asks_nothing(request, coding):
        if known is None:
            return source
        labels = source
    else:
        rows = _read_rows(source, request)
        labels = make_labels(rows, _with_own_orders(coding, source, rows), request.log)
        if known is None and rows.gold is not None:
            known = rows.item, rows.gold
        if known is None and isinstance(source, Labels) and source.gold is not None:
            has_gold = source.gold != NO_GOLD
            answers = pd.Series(source.classes[source.gold[has_gold]], source.items[has_gold])
            known = read_gold(answers, request)
    if known is not None:
        labels = with_gold(labels, *known, request.log)
    return _with_log(labels, source, request.log)


def read_scores(
    source: Any,
    *,
    item: Hashable | None = None,
    rater: Hashable | None = None,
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
    decimal: str | None = None,
    groups: Any = None,
    invitation: str | None = None,
    keep_rejected: bool = False,
) -> Scores:
    """Read scores from a file, a review system's export or a frame.

    The parameters that are not listed here are those of `read_labels`.

    Parameters
    ----------
    source : path, pandas or Polars DataFrame, or Scores
        A score is a number, which may carry its wording (``6: marginally above``), or an
        option of `scale`. Other text is an error unless it is listed in `missing`.
    score : str, optional
        The column, or an export's question, where its name is not a usual one.
    scale : list, optional
        The options, worst to best. Words and letters need it. They, and numbers that fall,
        count as positions from 1 for the worst.
    duplicates : {"keep", "first", "last", "mean", "error"}, optional
        As for labels. ``"mean"`` averages one rater's scores of one item.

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
    request = Request(
        kind="score",
        item=item,
        rater=rater,
        value=score,
        expertise=expertise,
        missing=as_list("missing", missing) or (),
        order=as_list("scale", scale) or (),
        ignore=as_list("ignore", ignore) or (),
        layout=one_of("layout", layout, LAYOUTS),
        format=one_of("format", format, exports.FORMATS),
        sheet=sheet,
        encoding=encoding,
        groups=groups,
        invitation=invitation,
        keep_rejected=keep_rejected,
    )
    policy = one_of("duplicates", duplicates, (*_DUPLICATES, "mean"))
    coding = _coding(request, levels, policy, decimal)
    if isinstance(source, Scores) and _asks_nothing(request, coding):
        return source
    rows = _read_rows(source, request)
    scores = make_scores(rows, _with_own_orders(coding, source, rows), request.log)
    return _with_log(scores, source, request.log)


def _coding(request: Request, levels: Listed, duplicates: str | None, decimal: Any) -> Coding:
    return Coding(
        order=request.order or None,
        levels=as_list("levels", levels),
        missing=request.missing,
        duplicates=duplicates,
        decimal=one_of("decimal", decimal, (".", ",")),
    )


def _asks_nothing(request: Request, coding: Coding) -> bool:
    return request == Request(kind=request.kind) and coding == Coding()


def _read_rows(source: Any, request: Request) -> Rows:
    if isinstance(source, Labels | Scores):
        if isinstance(source, Labels) != (request.kind == "label"):
            given = type(source).__name__
            raise DataError(f"Expected {request.kind}s, but these were read as {given}.")
        source = source.to_frame()
    opened = open_source(source, request)
    if rows := exports.read(opened, request):
        return rows
    table = opened.table(request)
    if not table.names:
        raise DataError(f"There are no {request.kind}s to read: the table is empty.")
    if not len(table.frame):
        raise DataError(f"There are no {request.kind}s to read: no rows follow the header.")
    if request.layout is None and is_long(table, request):
        named = request.named("rater") or request.named(request.kind)
        return (None if named else read_slots(table, request)) or read_long(table, request)
    if request.layout != "long" and (
        rows := read_slots(table, request) or read_wide(table, request)
    ):
        return rows
    return read_long(table, request)


def _with_own_orders(coding: Coding, source: Any, rows: Rows) -> Coding:
    """Fill in the classes, scale and levels of data that are being read a second time."""
    if coding.levels and rows.expertise is None:
        raise DataError(
            f"{option('levels')} was given, but no expertise was read. Name its column with "
            f"{option('expertise')}."
        )
    if not isinstance(source, Labels | Scores):
        return coding
    missing = set(map(meaning, coding.missing))
    own = source.classes if isinstance(source, Labels) else source.scale
    order = None if own is None else [entry for entry in own if meaning(entry) not in missing]
    return replace(
        coding, order=coding.order or order, levels=coding.levels or source.levels.tolist()
    )


def _with_log[Data: (Labels, Scores)](data: Data, source: Any, log: Log) -> Data:
    """Warn of the doubts, and keep the whole record with the data."""
    for doubt in log.doubts:
        warn(doubt, DataWarning)
    unrated: tuple[Any, ...] = data.reading.unrated
    if isinstance(source, Labels | Scores):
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
