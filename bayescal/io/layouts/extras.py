"""The question, cluster, covariates and probabilities of each row, in a table of any layout."""

import re
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bayescal.data.coding.column import Column
from bayescal.data.coding.rows import Rows
from bayescal.io.layouts.names import CLUSTERS, named_column
from bayescal.io.request import Request, is_off
from bayescal.io.table import Table, key

# What labelling tools put before the name of a task's own field.
_PREFIXES = ("Input.", "INPUT:", "_data_")
_PREFIX = re.compile("^" + "|^".join(map(re.escape, _PREFIXES)))


def with_extras(
    rows: Rows,
    table: Table,
    request: Request,
    used: Collection[Hashable] = (),
    at: NDArray[np.intp] | None = None,
    usual: Sequence[str] = CLUSTERS,
) -> Rows:
    """Add the columns that were asked for, and a view of those that were not `used`.

    `at` is each rating's row, if not one for one. `usual` names the likely clusters.
    """

    def unread(ratings: NDArray[np.intp]) -> dict[Hashable, Column]:
        part = replace(table, frame=table.frame.iloc[ratings if at is None else at[ratings]])
        names = table.frame.columns.drop_duplicates(keep=False)
        return {name: part.column(name) for name in names if name not in used}

    def column(role: str, name: Hashable) -> Column:
        spellings = (name, *(f"{prefix}{name}" for prefix in _PREFIXES))
        name = next((each for each in spellings if table.find(each) is not None), name)
        found = table.column(named_column(table, role, name))
        return found if at is None else found.take(at)

    if request.cluster is None:
        taken = table.columns_of(request.question, request.rater, *request.ignore)
        single = table.frame.columns.drop_duplicates(keep=False)
        bare = {key(_PREFIX.sub("", str(name))): name for name in single if name not in taken}
        clusters = [bare[name] for name in usual if name in bare]
        kept = {key(name): name for name in request.covariates}
        clusters = [kept.get(key(_PREFIX.sub("", str(name))), name) for name in clusters]
    elif isinstance(request.cluster, tuple):
        clusters = [",".join(map(str, request.cluster))]
    else:
        clusters = [] if is_off(request.cluster) else [request.cluster]
    return replace(
        rows,
        clusters={name: column("cluster", name) for name in clusters},
        cluster_is_named=request.cluster is not None,
        probabilities={
            of: column("probability" if of is None else "probabilities", name)
            for of, name in request.probabilities.items()
        },
        unread=unread,
        question=None if request.question is None else column("question", request.question),
        covariates={name: column("covariates", name) for name in request.covariates},
    )
