"""Argilla 2's records, nested or flat."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.wording import quoted
from bayescal.data.coding.rows import Rows
from bayescal.io.exports.form import (
    from_records,
    id_column,
    object_in,
    objects_in,
    pick_questions,
    read_form,
    short_answers,
)
from bayescal.io.formats.records import Record
from bayescal.io.formats.sources import Source
from bayescal.io.request import Request
from bayescal.io.table import key

_USERS = ".responses.users"


def recognises(source: Source) -> bool:
    """Tell whether these are Argilla's records."""
    return any(
        ("responses" in names and "fields" in names) or any(str(n).endswith(_USERS) for n in names)
        for names in (*source.records[:1000], *(table.names for table in source.sheets))
    )


def read(source: Source, request: Request) -> Rows:
    """Read one rating from each user's submitted response to a record."""
    records = source.records or source.table(request).frame.to_dict("records")
    flat = []
    asked: dict[str, None] = {}
    for record in records:
        about = record | object_in(record.get("metadata"), "A record's 'metadata'")
        about |= object_in(record.get("fields"), "A record's 'fields'") | {"id": record.get("id")}
        users: dict[str, Record] = defaultdict(dict)
        for question, user, value, status in _responses(record):
            asked[question] = None
            users[str(user)] |= {"user_id": user, question: value, f"{question} status": status}
        flat += [(about, answers) for answers in users.values() or [{}]]
    if not asked:
        raise DataError("No record of this Argilla export has a response.")
    rows_of_table = [{n: v for n, v in about.items() if n not in asked} | a for about, a in flat]
    table = from_records(rows_of_table, "record", [about["id"] for about, _ in flat])
    questions = short_answers(table, list(asked))
    rows = read_form(
        "an Argilla",
        table,
        request,
        questions,
        item=id_column(table, request, "item", "id"),
        rater=id_column(table, request, "rater", "user_id"),
    )
    status = table.column(f"{pick_questions(table, request, questions)[0]} status")
    if status.blank.all():
        request.log.notes.append(
            "This form does not mark drafts and discarded responses, so any were read too. "
            "to_list(flatten=True) does mark them."
        )
    return replace(
        rows, excluded={"response not submitted": status.holds(lambda s: key(s) != "submitted")}
    )


def _responses(record: Record) -> Iterator[tuple[str, Any, Any, Any]]:
    """Yield the question, user, value and status of each response."""
    for question, given in object_in(record.get("responses"), "A record's 'responses'").items():
        for response in objects_in(given, "The responses to a question"):
            yield question, response.get("user_id"), response.get("value"), response.get("status")
    for question in (
        name.removesuffix(_USERS) for name in map(str, record) if name.endswith(_USERS)
    ):
        users, values, statuses = (
            _list_in(record, f"{question}.responses{part}") for part in (".users", "", ".status")
        )
        statuses = statuses or [None] * len(users)
        if not len(users) == len(values) == len(statuses):
            raise DataError(
                f"Record {quoted(record.get('id'))} has {len(values)} responses to "
                f"{quoted(question)}, but {len(users)} users and {len(statuses)} statuses."
            )
        for user, value, status in zip(users, values, statuses, strict=True):
            yield question, user, value, status


def _list_in(record: Record, name: str) -> list[Any]:
    value = record.get(name)
    if isinstance(value, str) and value:
        raise DataError(
            f"Argilla's {quoted(name)} must hold lists, not the text {quoted(value)}. Save the "
            "records as JSON or Parquet."
        )
    return list(value) if isinstance(value, list | np.ndarray) else []
