"""HotCRP's reviews and scores downloads, and its command-line export."""

import re
from dataclasses import replace
from string import ascii_uppercase

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.wording import counted, option
from bayescal.data.coding.column import Column, meaning
from bayescal.data.coding.rows import Rows
from bayescal.io.exports.form import first_filled, id_column, read_form, short_answers
from bayescal.io.formats.sources import Source
from bayescal.io.layouts.names import surely_is
from bayescal.io.request import Request
from bayescal.io.table import Table, is_unnamed, key

_STOCK = ("Overall merit", "OveMer")
_NOT_QUESTIONS = {
    *("paper", "pid", "title", "decision", "review", "reviewername", "email"),
    *("round", "submittedat", "vtag", "status"),
}
_UNFINISHED = {
    *("empty", "acknowledged", "accepted", "draft", "drafted", "delivered", "notstarted"),
    *("pendingapproval", "approved"),  # a subreviewer's work, which was never submitted itself
}


def recognises(source: Source) -> bool:
    """Tell whether this is a HotCRP export."""
    return any(
        (table.has("paper", "title") and (table.has("reviewername", "email") or _stock(table)))
        or (table.has("paper", "title", "review") and _has_review_ids(table))
        or table.has("pid", "review", "vtag")
        for table in source.sheets
    )


def _stock(table: Table) -> bool:
    return any(map(table.has, _STOCK)) and not any(surely_is("rater", n) for n in table.names)


def _has_review_ids(table: Table) -> bool:
    ids = table.column("review").values
    return len(ids) > 0 and all(re.fullmatch(r"\d+[A-Z]+", str(review)) for review in ids)


def read(source: Source, request: Request) -> Rows:
    """Read one rating from each review."""
    table = source.table(request)
    if table.has("field", "data"):
        table = _one_row_per_review(table)
    names = [n for n in table.names if key(n) not in _NOT_QUESTIONS and not is_unnamed(n)]
    rows = read_form(
        "a HotCRP",
        table,
        request,
        short_answers(table, names),
        item=id_column(table, request, "item", "pid" if table.has("pid") else "paper"),
        rater=_raters(table, request),
        stock=_STOCK,
    )
    unfinished = table.column("status").holds(lambda status: key(status) in _UNFINISHED)
    return replace(
        rows,
        value=_letters_backwards(rows.value, request),
        expertise=rows.expertise and _letters_backwards(rows.expertise, request),
        excluded={"review not submitted": unfinished},
    )


def _one_row_per_review(table: Table) -> Table:
    """Spread the narrow form, which has one row for each field of a review."""
    table.require(["pid", "review"], "HotCRP's narrow export")
    review, field, data = (table.column(name) for name in ("review", "field", "data"))
    pair = table.column("pid").codes * (len(review.values) + 1) + review.codes
    _, first, group = np.unique(pair, return_index=True, return_inverse=True)
    answers = np.full((len(field.values) + 1, len(first)), None)
    answers[field.codes, group] = data.cells()
    about = [name for name in table.names if key(name) in _NOT_QUESTIONS]
    spread = replace(table, frame=table.frame.iloc[first][about])
    return spread.with_columns(dict(zip(map(str, field.values), answers, strict=False)))


def _raters(table: Table, request: Request) -> Column:
    if request.rater is not None and key(request.rater) != "email":
        return id_column(table, request, "rater", "email")
    email, review = table.column("email"), table.column("review")
    if email.blank.all() and review.blank.all():
        raise DataError(
            "This HotCRP export does not say who wrote each review. Download it as a chair, so "
            f"that it has an 'email' column, or name another with {option('rater')}."
        )
    if hidden := int((email.blank & ~review.blank).sum()):
        request.log.doubts.append(
            f"No email is given for {counted(hidden, 'review')}, so each is credited to a one-off "
            "rater named by its review id, whose bias cannot be estimated."
        )
    return first_filled(email, review)


def _letters_backwards(column: Column, request: Request) -> Column:
    """Order a letter scale as HotCRP does: A is the best of A to D, and X of X to Z."""
    missing = set(map(meaning, request.missing))
    letters = {str(value).upper() for value in column.values if meaning(value) not in missing}
    if not letters or not letters <= set(ascii_uppercase):
        return column
    best, worst = min(letters), max(letters)
    if best >= "X":
        best, worst = "X", "Z"
    elif worst <= "J":
        best, worst = "A", max(worst, "D")
    else:
        return column  # symbols of the chair's own, such as Y and N
    span = ascii_uppercase[ascii_uppercase.index(best) : ascii_uppercase.index(worst) + 1]
    return replace(column, order=list(reversed(span)))
