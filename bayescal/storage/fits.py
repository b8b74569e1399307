"""A fit is a function of its ratings, model, posterior and seed, so those are what is saved."""

from typing import Any

from bayescal import __version__
from bayescal.core.errors import DataError
from bayescal.core.files import PathLike, check_no_table
from bayescal.core.types import Arrays
from bayescal.crowd.questions.fit import QuestionsFit
from bayescal.inference import BayesianFit, Model, Posterior
from bayescal.inference.fit import Shareable
from bayescal.storage import container
from bayescal.storage.models import check_same_model, decode_model, encode_model
from bayescal.storage.ratings import decode_ratings, encode_ratings, ratings_dims
from bayescal.storage.values import decode_index, encode_index

_SAMPLE_DIMS = ("chain", "draw")

type Contents = tuple[dict[str, Any], dict[str, Arrays], dict[str, container.Dims]]


def save(fit: Shareable, path: PathLike) -> None:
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
    posterior = fit.posterior
    ratings, arrays = encode_ratings(fit.data)
    header = {
        "written_by": f"bayescal {__version__}",
        "seed": int(fit.seed),
        "engine": posterior.engine,
        "divergences": int(posterior.divergences),
        "step": int(posterior.step),
        "reason": fit.reason,
        "dims": posterior.dims,
        "coords": {dim: encode_index(index) for dim, index in posterior.coords.items()},
        "model": encode_model(fit.rule),
        "ratings": ratings,
    }
    groups = {
        "ratings": arrays,
        "posterior": posterior.draws,
        "sample_stats": posterior.stats,
        "observed_data": posterior.observed,
        "summaries": posterior.summaries,
    }
    dims: dict[str, container.Dims] = {
        "ratings": ratings_dims(fit.data),
        "posterior": {
            name: (*_SAMPLE_DIMS, *posterior.dims.get(name, ())) for name in posterior.draws
        },
        "observed_data": posterior.dims,
        "sample_stats": dict.fromkeys(posterior.stats, _SAMPLE_DIMS),
    }
    return header, groups, dims


def _encode_questions(fit: QuestionsFit) -> Contents:
    """Lay out all the labels, and then each question's fit in groups that bear its number."""
    ratings, arrays = encode_ratings(fit.data)
    groups, headers = {"ratings": arrays}, []
    dims: dict[str, container.Dims] = {"ratings": ratings_dims(fit.data)}
    for number, question in enumerate(fit):
        header, own_groups, own_dims = _encode(fit[question])
        headers.append(header)
        groups |= {f"{number}.{name}": group for name, group in own_groups.items()}
        dims |= {f"{number}.{name}": group for name, group in own_dims.items()}
    return {"seed": int(fit.seed), "ratings": ratings, "questions": headers}, groups, dims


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
        if "coords" not in header:
            _from_version_1(header, groups)
        data = decode_ratings(header["ratings"], groups["ratings"])
        if model is None:
            model = decode_model(header["model"])
        else:
            check_same_model(model, header["model"])
        posterior = Posterior(
            draws=groups["posterior"],
            dims={name: tuple(dims) for name, dims in header["dims"].items()},
            coords={dim: decode_index(index) for dim, index in header["coords"].items()},
            observed=groups["observed_data"],
            summaries=groups["summaries"],
            stats=groups["sample_stats"],
            divergences=header["divergences"],
            step=header["step"],
            engine=header["engine"],
        )
    fit = model._fit_of_all(data, posterior, header["seed"])
    fit.reason = header["reason"]
    return fit


def _from_version_1(header: dict[str, Any], groups: dict[str, Arrays]) -> None:
    """Supply in place what format version 1 lacked, or kept elsewhere."""
    header |= {"coords": {}, "reason": str(groups["summaries"].pop("reason", ""))}
    groups["observed_data"] = {}
