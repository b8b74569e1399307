"""Turning a part's formula into numbers. `formulae` parses it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.types import Floats
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data import Comparisons
from bayescal.data.ratings import Ratings
from bayescal.inference.terms import Regression

# A formula may come from a saved fit, so it can call arithmetic and nothing else.
_FUNCTIONS: dict[str, Any] = {
    name: found for name, found in vars(np).items() if isinstance(found, np.ufunc)
}
_FUNCTIONS |= {"where": np.where, "clip": np.clip}
_PRIVATE = re.compile(r"\.\s*_")
_CALL = re.compile(r"[\w.]+\(")
#: Text with more levels than this is an id, or numbers with a slip among them.
_MOST_LEVELS = 50


def regression(
    part: str, formula: str, data: Ratings, dims: tuple[str, ...], unit: float
) -> Regression:
    """Evaluate a formula on the covariates of each item, rater or rating, as `dims` has it.

    A comparison has two sides. A term of a covariate that each side has is the left side's value
    less the right side's, and is not centred, so that it is zero where they are equal.
    """
    told = f"The formula of {part}, {quoted(formula)},"
    with _blaming(f"{told} cannot be parsed", data):
        description, names = _parsed(formula)
    if not names:
        raise DataError(f"{told} names no covariate. {_kept(data)}")
    frame, sided = _frame(told, names, data, dims[0])
    rows = len(frame) // 2 if sided else len(frame)
    if isinstance(data, Comparisons) and dims[0] == "rating" and not data.has_sides:
        _require_sides(told, description, sided)
    columns = _columns(told, description, frame, sided, data)
    columns = {_as_typed(name, formula): values for name, values in columns.items()}
    matrix = np.array(list(columns.values())).reshape(len(columns), rows).T
    if not (isinstance(data, Comparisons) and dims[0] == "rating"):
        matrix = matrix - matrix.mean(axis=0)
    scale = _identified(told, matrix, list(columns), dims[0])
    groups = _groups(told, description, frame, sided, dims[0])
    starts = np.cumsum([0, *(len(found.categories) for found in groups.values())])[:-1]
    codes = np.array([found.codes for found in groups.values()], np.int64).reshape(-1, rows)
    return Regression(
        part=part,
        formula=f"~ {formula.rpartition('~')[2].strip()}",
        unit=unit,
        matrix=matrix / scale,
        predictors=tuple(columns),
        scale=scale,
        groupings=tuple(groups),
        group=codes + starts[:, None],
        levels=tuple(f"{k}[{level}]" for k, found in groups.items() for level in found.categories),
        classes=tuple(map(str, data.coords[dims[1]][1:])) if dims[1:] else (),
    )


def covariates_of(model: Any, options: Mapping[str, Any], parts: Iterable[str]) -> list[str]:
    """Return the columns that a file must give for the formulas of a model, or among `options`."""
    names: set[str] = set()
    for part in parts:
        # `regression` says what is wrong with one, once the data are there to list.
        with suppress(Exception):
            names.update(_parsed(options.get(part) or getattr(model, part))[1])
    return sorted(names)


def _parsed(formula: str) -> tuple[Any, list[str]]:
    """Return formulae's description, and the names of the covariates in it."""
    from formulae import model_description

    left, _, right = formula.rpartition("~")
    if left.strip() or _PRIVATE.search(right):
        raise ValueError("it must be like '~ pages + (1|track)', with nothing before the ~")
    description = model_description(right)
    # Among the variables, formulae counts a function's module, and a number as one with no name.
    return description, sorted(description.var_names - {"np", ""})


def _require_sides(told: str, description: Any, sided: set[str]) -> None:
    """Refuse what would favour the left, where the order within a pair means nothing."""
    for term in *description.common_terms, *description.group_terms:
        if term.var_names and not term.var_names & sided:
            raise DataError(
                f"{told} has the term {quoted(term.name)}, which would favour the left side, but "
                "these comparisons do not say what was on the left. Each term needs a covariate "
                "that has a value for each side."
            )


def _as_typed(name: str, formula: str) -> str:
    """Give each call in a term's name its inner brackets, which formulae leaves out."""
    end = 0
    while found := _CALL.search(formula, end):
        depths = np.cumsum([(c == "(") - (c == ")") for c in formula[found.end() :]])
        end = found.end() + 1 + int((depths < 0).argmax())
        call = formula[found.start() : end]
        if re.search(r"[^\w\s]\s*\(", call):
            bare = "[ ()]*".join(map(re.escape, re.sub("[ ()]", "", call)))
            name = call.join(re.split(rf"{bare}\)+", name))
    return name


def _kept(data: Ratings) -> str:
    kept = f"The covariates are {listed(data.covariates)}" if data.covariates else "None was kept"
    return f"{kept}; name any other column in {option('covariates')} when reading."


@contextmanager
def _blaming(what: str, data: Ratings) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except Exception as error:  # formulae has no base class for its errors
        cause = f"there is no function {error}" if isinstance(error, KeyError) else error
        raise DataError(f"{what}: {str(cause).rstrip('.')}. {_kept(data)}") from error


def _frame(told: str, names: list[str], data: Ratings, of: Any) -> tuple[pd.DataFrame, set[str]]:
    """Return the covariates, and which have sides. If any has, the right sides' rows follow."""
    columns, sided = {}, set()
    for name in names:
        try:
            sides = data.sides(name) if isinstance(data, Comparisons) else None
            if name not in data.covariates and (sides is None or of != "rating"):
                why = "It varies within an item" if sides else "There is no such covariate"
                raise DataError(f"{why}. {_kept(data)}")
            sides = sides if of == "rating" else None
            columns[name] = sides or (data.covariate(name, of),) * 2
        except DataError as error:
            raise DataError(f"{told} cannot use {quoted(name)}. {error}") from error
        sided |= {name} if sides else set()
        if len(blank := columns[name][0].index[pd.isna(list(columns[name])).any(axis=0)]):
            which = "" if of == "rating" else f": {listed(blank)}"
            raise DataError(
                f"{told} uses {quoted(name)}, which is blank for {counted(len(blank), of)}{which}. "
                "Fill it in, if only with a word such as 'unknown', or leave those rows out."
            )
    stacked = {k: pd.concat(v[: 1 + bool(sided)], ignore_index=True) for k, v in columns.items()}
    return pd.DataFrame({k: _plain(values) for k, values in stacked.items()}), sided


def _plain(values: pd.Series) -> pd.Series:
    """Convert to a type that formulae knows: floats, or categories of text in their order."""
    if pd.api.types.is_numeric_dtype(values):
        return values.astype(float)
    ordered = values.astype("category").cat.remove_unused_categories().cat.as_ordered()
    return ordered.cat.rename_categories(str)


def _columns(
    told: str, description: Any, frame: pd.DataFrame, sided: set[str], data: Ratings
) -> dict[str, Floats]:
    """Return the columns of the fixed effects by name. The model has an intercept of its own."""
    from formulae.environment import Environment
    from formulae.matrices import DesignMatrices
    from formulae.terms import Intercept, Model

    terms = [term for term in description.common_terms if term.var_names]
    for name in sorted(set(frame) & {name for term in terms for name in term.var_names}):
        _require_few_levels(told, frame[name])
    functions = Environment([_FUNCTIONS | {"np": SimpleNamespace(**_FUNCTIONS)}])
    with _blaming(f"{told} cannot be evaluated", data):
        design = DesignMatrices(Model(Intercept(), *terms), frame, functions).common
        table = design.as_dataframe().astype(float)
    columns = {}
    for key, term in design.terms.items():
        for name, values in table.iloc[:, design.slices[key]].items() if term.var_names else ():
            if not np.isfinite(values).all():
                raise DataError(f"{told} gives {quoted(name)} values that are not finite.")
            left, *right = np.split(values.to_numpy(), 1 + bool(sided))
            columns[name] = left - right[0] if term.var_names & sided else left
    return columns


def _require_few_levels(told: str, values: pd.Series) -> None:
    if values.dtype != "category" or len(levels := values.cat.categories) <= _MOST_LEVELS:
        return
    raise DataError(
        f"{told} would give a coefficient to each of the {len(levels)} values of "
        f"{quoted(values.name)}, which is text, such as "
        f"{quoted(levels[pd.to_numeric(levels, errors='coerce').isna().argmax()])}. If they are "
        f"groups, write (1|{values.name}). If they are numbers, mend the cells that are not."
    )


def _identified(told: str, matrix: Floats, names: list[str], of: str) -> Floats:
    """Return each column's size, or refuse the first that adds nothing to those before it."""
    scale = np.sqrt((matrix**2).mean(axis=0))
    own = np.zeros(len(names))
    if names:
        own[: min(matrix.shape)] = np.abs(np.diag(np.linalg.qr(matrix, mode="r")))
    for at in np.flatnonzero((own <= 1e-8 * scale * np.sqrt(len(matrix))) | (scale < 1e-12)):
        why = f"follows from {listed(names[:at])}" if scale[at] >= 1e-12 else "does not vary"
        raise DataError(
            f"{told} has a term that these {of}s cannot identify: {quoted(names[at])} {why}. "
            "Leave it out."
        )
    return scale


def _groups(
    told: str, description: Any, frame: pd.DataFrame, sided: set[str], of: str
) -> dict[str, pd.Categorical]:
    """Return the group of each row, for each term ``(1|name)``."""
    groups, rows = {}, len(frame) // (1 + bool(sided))
    for term in description.group_terms:
        names = [component.name for component in term.factor.components]
        if term.expr.var_names or not set(names) <= set(frame) - sided:
            raise DataError(
                f"{told} has the term {quoted(term.name)}, but an effect by group must be like "
                f"(1|track), of a covariate with one value for each {of}."
            )
        found = pd.Categorical(frame[names][:rows].astype(str).agg(":".join, axis=1))
        if not 1 < len(found.categories) < rows:
            raise DataError(
                f"{told} has a term that these {of}s cannot identify: {quoted(term.name)} has "
                f"{counted(len(found.categories), 'group')} for {counted(rows, of)}. Leave it out."
            )
        groups[":".join(names)] = found
    return groups
