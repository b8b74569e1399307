"""What every Bayesian fit offers, whichever job it does."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError, ResultWarning, warn
from bayescal.core.files import PathLike
from bayescal.core.types import Arrays, Seed
from bayescal.core.validation import resolve_seed
from bayescal.inference.diagnostics import LEAST_DRAWS, Diagnosis, diagnose
from bayescal.inference.posterior import Posterior
from bayescal.inference.rules import Fit
from bayescal.inference.structure import Structure
from bayescal.inference.terms import coefficient_table

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

    from bayescal.inference.model import Model

# The check after every fit reads this many numbers per variable, to stay cheap beside sampling.
_QUICK_CHECK_VALUES = 100_000
_ROUNDING = 1e-10

type Dims = dict[str, tuple[str, ...]]


class BayesianFit(Fit):
    """The posterior side of a fit. It is a function of these four attributes alone.

    Attributes
    ----------
    data : Labels or Scores
        The ratings that were fitted.
    rule
        The model that fitted them, with its priors and options.
    posterior : Posterior
        The draws as plain arrays; `idata` is their labelled form.
    seed : int
        The seed of the run.
    """

    rule: "Model[Any, Any]"
    posterior: Posterior

    @cached_property
    def ci_prob(self) -> float:  # type: ignore[override]
        """The probability of every interval."""
        return self.posterior.ci_prob

    def __getstate__(self) -> dict[str, Any]:
        # A PyMC model holds local functions, and is built again on first use.
        return {name: value for name, value in vars(self).items() if name != "model"}

    @property
    def engine(self) -> str:
        """The engine that drew the posterior: ``"gibbs"`` or ``"nuts"``."""
        return self.posterior.engine

    @property
    def structure(self) -> Structure:
        """What was decided from the data before sampling."""
        return self.posterior.structure

    @property
    def stages(self) -> dict[str, Arrays]:
        """By name, the arrays of each step that follows the posterior."""
        return self.posterior.stages

    @cached_property
    def model(self) -> "pm.Model":
        """The PyMC model of which `idata` is the posterior, built on first use."""
        return self._current_rule.build(self._sampled_data)

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """The ``estimate``, ``lower`` and ``upper`` of each term of the formulas, by part and term.

        A coefficient is the change in its part for one unit of the term, or from the first group
        of a covariate. ``sd(1|name)`` is the SD between the groups of that covariate.
        """
        return coefficient_table(self.posterior.draws, self.posterior.coords, self._tails)

    @cached_property
    def idata(self) -> "xr.DataTree":
        """The draws for ArviZ, with named dimensions and the user's ids as coordinates."""
        import xarray as xr

        return xr.DataTree.from_dict(self._datasets())

    def save(self, path: PathLike) -> None:
        """Write the fit, with its data, to one netCDF file that `bayescal.load` opens.

        Parameters
        ----------
        path : str or path
            The file to write. An existing one is replaced only once the new one is whole.
        """
        resolve_name("bayescal.storage:save")(self, path)

    def report(
        self,
        path: PathLike,
        *,
        k: int | Mapping[Any, int] | None = None,
        titles: Mapping[Any, str] | pd.Series | None = None,
        hide: Iterable[Any] = (),
        anonymize: bool = False,
        lottery_seed: int | None = None,
        **conditions: Any,
    ) -> Path:
        """Write one self-contained HTML page for people who write no Python.

        Parameters
        ----------
        path : str or path
            The file to write.
        k : int or mapping, optional
            For a ranking, how many items to select.
        titles : mapping, optional
            A title for each item.
        hide : iterable, optional
            Items to leave off the page, as for a conflict of interest. The page then reads the
            same whether they won or lost.
        anonymize : bool
            Whether to replace raters' names with codes throughout.
        lottery_seed : int, optional
            For a ranking, report the lottery drawn with this seed instead of the selection.
        **conditions
            For a ranking, the keywords of ``select``: ``among``, ``by``, ``budget``, ``cost`` and
            ``maximize``.

        Returns
        -------
        pathlib.Path
            The file written.
        """
        resolve_name("bayescal.report:write_report")(
            self,
            path,
            k=k,
            titles=titles,
            hide=hide,
            anonymize=anonymize,
            lottery_seed=lottery_seed,
            **conditions,
        )
        return Path(path)

    def diagnose(self) -> Diagnosis:
        """Check R-hat, effective sample size, divergences and agreement between chains.

        Returns
        -------
        Diagnosis
            With ``ok``, a ``table`` by variable and a plain ``explanation``.
        """
        return self._diagnosis

    def check_predictions(self, *, seed: Seed = None) -> Diagnosis:
        """Compare the ratings with replicas simulated from the posterior.

        The checks cover agreement within items, and each rater's use of the classes or the scale.
        Large sets of labels are checked on a random sample of the items.

        Parameters
        ----------
        seed : int, optional
            The fit's own seed by default.

        Returns
        -------
        Diagnosis
            With ``ok``, a plain ``explanation``, and a ``table`` that has a row for each check of
            all the ratings, then any for single raters.
        """
        return self._check_predictions(self._rng(seed))

    def add_log_likelihood(self) -> "xr.DataTree":
        """Add the pointwise log-likelihood to `idata`, for ``az.loo`` and ``az.compare``.

        A point is a whole item for labels, and a single score for scores. Its ``rating`` has the
        coordinates ``item`` and ``rater``, and ``row``, its place in ``data.to_frame()``.

        Returns
        -------
        xarray.DataTree
            `idata` itself.
        """
        if "log_likelihood" not in self.idata.children:
            dataset = self._log_likelihood()
            for variable in dataset.data_vars.values():
                _roughen_constants(variable.to_numpy())
            self.idata["log_likelihood"] = dataset
        return self.idata

    def add_log_prior(self) -> "xr.DataTree":
        """Add each free variable's log prior to `idata`, for ArviZ's power-scaling checks.

        ``az.psense_summary`` needs the log-likelihood too, so that is added as well.

        Returns
        -------
        xarray.DataTree
            `idata` itself.
        """
        from pymc.stats import compute_log_prior

        if "log_prior" not in self.add_log_likelihood().children:
            self.idata["log_prior"] = compute_log_prior(
                self._as_drawn(), model=self.model, extend_inferencedata=False, progressbar=False
            )
        return self.idata

    def add_posterior_predictive(self, *, seed: Seed = None) -> "xr.DataTree":
        """Add to `idata` one replica of the ratings for each posterior draw.

        Parameters
        ----------
        seed : int, optional
            The fit's own seed by default.

        Returns
        -------
        xarray.DataTree
            `idata` itself.
        """
        posterior, dims = self.posterior, self._observed()[1]
        replicas = self._simulate_at(posterior.points(), self._rng(seed))
        shaped = {k: v.reshape(*posterior.shape, *v.shape[1:]) for k, v in replicas.items()}
        self.idata["posterior_predictive"] = self._dataset(shaped, dims)
        return self.idata

    def loo(self) -> Any:
        """Estimate leave-one-out predictive accuracy, and warn where that is unreliable.

        Returns
        -------
        arviz ELPD result
            What ``az.loo`` returns, pointwise; ``az.compare`` takes a dict of these.
        """
        import warnings

        import arviz as az

        chains, length = self.posterior.shape
        if length < LEAST_DRAWS or chains * length < 4 * LEAST_DRAWS:
            raise DataError(f"Leave-one-out needs far more than {length} draws. Raise draws=.")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".*Pareto.*")
            result = az.loo(self.add_log_likelihood(), pointwise=True)
        pareto_k = np.asarray(result.pareto_k)
        if unreliable := int((pareto_k > result.good_k).sum()):
            warn(
                f"The leave-one-out estimate is unreliable for {unreliable} of {pareto_k.size} "
                f"points, whose Pareto k is above {result.good_k:.2f}: each sways the posterior "
                "too much to be left out by reweighting. Trust only differences of several "
                "standard errors, or refit without some ratings and predict them.",
                ResultWarning,
            )
        return result

    def _datasets(self) -> dict[str, "xr.Dataset"]:
        """Return the groups of `idata`, which are also those of the saved file."""
        posterior, (outputs, dims) = self.posterior, self._outputs
        groups = {"posterior": self._dataset(posterior.draws | outputs, posterior.dims | dims)}
        if posterior.stats:
            groups["sample_stats"] = self._dataset(posterior.stats, {})
        return groups | {"observed_data": self._dataset(*self._observed(), leading=())}

    @cached_property
    def _sampled_data(self) -> Any:
        """The part of the data that the posterior was given."""
        return self.rule._sampled(self.data)

    @property
    def _current_rule(self) -> Any:
        """The model with this fit's structure, for whatever needs its equations."""
        if self.posterior.outdated:
            name = type(self.rule).__name__
            raise DataError(
                f"This needs the equations of {name}, which have changed since the fit was saved. "
                "Its tables and decisions are as they were. Fit again: fit.rule.fit(fit.data)."
            )
        return self.rule._given(self.structure)

    @cached_property
    def _outputs(self) -> tuple[Arrays, Dims]:
        """What `idata` adds to the draws, or puts in their place, with its dims."""
        posterior = self.posterior
        return (
            (posterior.outputs, {}) if posterior.outputs or posterior.outdated else self._derive()
        )

    def _derive(self) -> tuple[Arrays, Dims]:
        """Compute `_outputs`: by default, the model's named outputs that the draws lack."""
        posterior, rule, structure = self.posterior, self.rule, self.structure
        found: Arrays = {}
        for at, point in enumerate(rule._outputs_at(structure, posterior.points())):
            for name in (k for k in point if k in structure.dims and k not in posterior.draws):
                if not at:
                    found[name] = np.empty((*posterior.shape, *np.shape(point[name])))
                found[name][divmod(at, posterior.shape[1])] = point[name]
        return found, {}

    @cached_property
    def _diagnosis(self) -> Diagnosis:
        return diagnose(self.posterior, self._chain_problems(), stakes=self._stakes())

    @cached_property
    def _quick_diagnosis(self) -> Diagnosis:
        problems, stakes = self._chain_problems(), self._stakes()
        return diagnose(self.posterior, problems, stakes=stakes, most_values=_QUICK_CHECK_VALUES)

    def _stakes(self) -> str | None:
        """Say what slow mixing means for this job's results, if the run can tell."""
        return None

    def _chain_problems(self) -> list[str]:
        """Return a sentence or two for each fault of the chains that only this job can see."""
        return []

    def _warn_of_doubts(self) -> None:
        """Give the warnings due after a fresh fit, other than those on convergence."""
        for finding in self.findings:
            warn(str(finding), ResultWarning)

    def _rng(self, seed: Seed = None) -> np.random.Generator:
        return np.random.default_rng(self.seed if seed is None else resolve_seed(seed))

    def _check_predictions(self, rng: np.random.Generator) -> Diagnosis:
        raise NotImplementedError

    def _replicas(self, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield a value for each rating, simulated anew under `count` evenly spaced draws."""
        raise NotImplementedError

    def _observed(self) -> tuple[Arrays, Mapping[str, tuple[str, ...]]]:
        """Return the model's observed variables, and their dims."""
        return self.posterior.observed, self.posterior.dims

    def _log_likelihood(self) -> "xr.Dataset":
        """Return the pointwise log-likelihood of every draw, as PyMC computes it."""
        import pymc as pm

        dataset = pm.compute_log_likelihood(
            self._as_drawn(), model=self.model, extend_inferencedata=False, progressbar=False
        )
        arrays = {name: values.to_numpy() for name, values in dataset.data_vars.items()}
        dims = self._observed()[1]
        return self._dataset(arrays, {k: dims[k][: v.ndim - 2] for k, v in arrays.items()})

    def _as_drawn(self) -> "xr.DataTree":
        """Return the draws for PyMC: before any stage changed them."""
        import xarray as xr

        draws = self._dataset(self.posterior.draws, self.posterior.dims)
        return xr.DataTree.from_dict({"posterior": draws})

    def _simulate_at(self, draws: Iterable[Arrays], rng: np.random.Generator) -> Arrays:
        """Return PyMC's replicas of the observed variables, with a row for each draw."""
        from bayescal.inference.graph import evaluate

        observed = self.model.observed_RVs
        replicas = zip(*evaluate(self.model, observed, draws, rng), strict=True)
        return {v.name: np.array(values) for v, values in zip(observed, replicas, strict=True)}

    def _dataset(
        self,
        arrays: Arrays,
        dims: Mapping[str, tuple[str, ...]],
        leading: tuple[str, ...] = ("chain", "draw"),
    ) -> "xr.Dataset":
        """Label arrays with their dims, numbering any dim that the model does not name."""
        import xarray as xr

        dataset = xr.Dataset(
            {name: ((*leading, *dims.get(name, ())), values) for name, values in arrays.items()}
        )
        data = self._sampled_data
        named: dict[Any, Any] = self.rule._coords(data) | self.posterior.coords
        coords = {
            dim: (dim, np.asarray(named[dim] if len(named.get(dim, ())) == size else range(size)))
            for dim, size in dataset.sizes.items()
        }
        if dataset.sizes.get("rating") == len(data):
            row = np.arange(len(data)) if data.row is None else np.argsort(np.argsort(data.row))
            who = {"item": data.items[data.item], "rater": data.raters[data.rater], "row": row}
            taken = {*dataset.sizes, *arrays}
            coords |= {k: ("rating", np.asarray(v)) for k, v in who.items() if k not in taken}
        return dataset.assign_coords(coords)


def _roughen_constants(values: np.ndarray) -> None:
    """Add a negligible ramp, in place, to each point whose log-likelihood never varies.

    An item with one label is such a point under equal shares, and ArviZ refuses to fit its tail.
    """
    ramp = np.linspace(-_ROUNDING, _ROUNDING, values.shape[0] * values.shape[1])
    if values.ndim == 3:
        values[..., np.ptp(values, axis=(0, 1)) < _ROUNDING] += ramp.reshape(len(values), -1, 1)
