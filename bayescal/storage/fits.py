"""A fit is a function of its ratings, model, posterior and seed, so those are what is saved."""

from collections.abc import Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayescal import __version__
from bayescal.core.errors import DataError
from bayescal.core.files import PathLike, check_no_table
from bayescal.core.types import Arrays
from bayescal.crowd.questions import QuestionsFit
from bayescal.inference import BayesianFit, Model, Posterior, Structure
from bayescal.inference.terms import Regression
from bayescal.storage import container, migrate
from bayescal.storage.container import Group
from bayescal.storage.models import check_same_model, decode_model, encode_model
from bayescal.storage.ratings import decode_ratings, encode_ratings, ratings_dims
from bayescal.storage.values import decode, decode_index, encode, encode_index

if TYPE_CHECKING:
    import xarray as xr

type Contents = tuple[dict[str, Any], dict[str, Group]]


def save(fit: BayesianFit | QuestionsFit, path: PathLike) -> None:
    """Write a Bayesian fit, with its ratings, to one netCDF file. ``fit.save`` calls this.

    Parameters
    ----------
    fit
        The fit of any Bayesian model, by either engine.
    path : str or path
        The file to write. An existing one is replaced only once the new one is whole.
    """
    contents = _encode_questions(fit) if isinstance(fit, QuestionsFit) else _encode(fit)
    check_no_table(path)
    container.write(path, *contents)


def _encode(fit: object) -> Contents:
    if not isinstance(fit, BayesianFit):
        raise DataError(f"Only the fit of a Bayesian model can be saved, not {type(fit).__name__}.")
    posterior, (outputs, dims) = fit.posterior, fit._outputs
    ratings, arrays = encode_ratings(fit.data)
    structure: Arrays = {}
    stages: Arrays = {}
    header = {
        "written_by": f"bayescal {__version__}",
        "seed": int(fit.seed),
        "engine": posterior.engine,
        "divergences": int(posterior.divergences),
        "step": int(posterior.step),
        "ci_prob": float(posterior.ci_prob),
        "reason": fit.reason,
        "dims": posterior.dims | dims,
        "coords": {dim: encode_index(index) for dim, index in posterior.coords.items()},
        "outputs": list(outputs),
        "own_observed": bool(posterior.observed),
        "model": encode_model(fit.rule),
        "revision": None if posterior.outdated else fit.rule.revision,
        "structure": _flatten(_fields(posterior.structure), structure),
        "stages": _flatten(posterior.stages, stages),
        "ratings": ratings,
    }
    return header, {
        "ratings": Group(arrays, ratings_dims(fit.data)),
        **{title: _labelled(dataset) for title, dataset in fit._datasets().items()},
        "before_stages": Group({k: v for k, v in posterior.draws.items() if k in outputs}),
        "summaries": Group(posterior.summaries),
        "structure": Group(structure),
        "stages": Group(stages),
    }


def _labelled(dataset: "xr.Dataset") -> Group:
    variables: Mapping[Any, Any] = dataset.data_vars
    return Group(
        {name: values.to_numpy() for name, values in variables.items()},
        {name: values.dims for name, values in variables.items()},
        {str(name): (str(one.dims[0]), one.to_numpy()) for name, one in dataset.coords.items()},
    )


def _fields(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in fields(value)}


def _flatten(value: Any, arrays: Arrays, path: str = "") -> Any:
    """Describe a nested value for the header, and put its arrays in `arrays` by their paths."""
    if isinstance(value, np.ndarray):
        arrays[path] = value
        return {"array": path}
    if isinstance(value, pd.Index):
        return {"index": encode_index(value)}
    if isinstance(value, Regression):
        return {"regression": _flatten(_fields(value), arrays, path)}
    if not isinstance(value, Mapping | tuple):
        return {"value": encode(value)}
    pairs = value.items() if isinstance(value, Mapping) else enumerate(value)
    parts = []
    for at, (key, part) in enumerate(pairs):
        step = key if isinstance(key, str) and key.isidentifier() else at
        parts.append([encode(key), _flatten(part, arrays, f"{path}.{step}".lstrip("."))])
    return {"mapping" if isinstance(value, Mapping) else "tuple": parts}


def _restore(stored: dict[str, Any], arrays: Arrays) -> Any:
    """Undo `_flatten`."""
    ((tag, content),) = stored.items()
    if tag == "regression":
        return Regression(**_restore(content, arrays))
    if tag in ("mapping", "tuple"):
        parts = {decode(key): _restore(part, arrays) for key, part in content}
        return parts if tag == "mapping" else tuple(parts.values())
    if tag == "array":
        return arrays[content]
    return decode_index(content) if tag == "index" else decode(content)


def _encode_questions(fit: QuestionsFit) -> Contents:
    """Lay out all the labels, and then each question's fit in groups that bear its number."""
    ratings, arrays = encode_ratings(fit.data)
    groups, headers = {"ratings": Group(arrays, ratings_dims(fit.data))}, []
    for number, question in enumerate(fit):
        header, own = _encode(fit[question])
        headers.append(header)
        groups |= {f"{number}.{name}": group for name, group in own.items()}
    return {"seed": int(fit.seed), "ratings": ratings, "questions": headers}, groups


def load(path: PathLike, *, model: Model | None = None) -> Any:
    """Open a fit written by ``fit.save``. Nothing in the file is run or imported.

    Parameters
    ----------
    path : str or path
        The file.
    model : optional
        The model that was fitted, if it was your own subclass or had PyMC distributions as
        priors. Tables and decisions do not need it, but ``fit.model`` does.

    Returns
    -------
    fit
        With the same tables, decisions and predictions as the one saved.

    Raises
    ------
    DataError
        If the file is missing or damaged, or has a newer format.
    """
    header, groups = container.read(path)
    if "questions" not in header:
        return _decode(path, header, groups, model)
    fits = []
    for number, own in enumerate(header["questions"]):
        prefix = f"{number}."
        own_groups = {n.removeprefix(prefix): g for n, g in groups.items() if n.startswith(prefix)}
        fits.append(_decode(path, own, own_groups, model))
    with container.reporting_damage(path):
        data: Any = decode_ratings(header["ratings"], groups["ratings"])
        return QuestionsFit(data, fits, header["seed"])


def _decode(
    path: PathLike, header: dict[str, Any], groups: dict[str, Arrays], model: Model | None
) -> Any:
    with container.reporting_damage(path):
        if old := "structure" not in header:
            migrate.layout(header, groups)
        data = decode_ratings(header["ratings"], groups["ratings"])
        if model is None:
            model = decode_model(header["model"])
        else:
            check_same_model(model, header["model"], header["revision"])
        outputs = {name: groups["posterior"].pop(name) for name in header["outputs"]}
        posterior = Posterior(
            draws=groups["posterior"] | groups.get("before_stages", {}),
            outputs=outputs,
            dims={name: tuple(dims) for name, dims in header["dims"].items()},
            coords={dim: decode_index(index) for dim, index in header["coords"].items()},
            observed=groups["observed_data"] if header["own_observed"] else {},
            summaries=groups["summaries"],
            structure=_structure(model, _restore(header["structure"], groups.get("structure", {}))),
            stages=_restore(header["stages"], groups.get("stages", {})),
            outdated=header["revision"] != model.revision,
            stats=groups.get("sample_stats", {}),
            **{name: header[name] for name in ("divergences", "step", "engine", "ci_prob")},
        )
    if old:
        posterior = migrate.posterior(data, model, posterior, header["seed"])
    fit = model._make_fit(data, posterior, header["seed"])
    fit.reason = header["reason"]
    return fit


def _structure(model: Model, stored: dict[str, Any]) -> Structure:
    """Return the model's own type of structure if the file has all its fields, or a plain one."""
    own = all(field.name in stored for field in fields(model._structure_type))
    cls = model._structure_type if own else Structure
    return cls(**{field.name: stored[field.name] for field in fields(cls) if field.name in stored})
