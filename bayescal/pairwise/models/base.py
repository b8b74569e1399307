"""The base of the Bayesian models of comparisons."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescal.core.errors import DataError, ResultWarning, warn
from bayescal.core.types import Arrays
from bayescal.data.comparisons import LEFT, TIE, Comparisons
from bayescal.inference import Model, Posterior
from bayescal.pairwise.checks.design import win_rate
from bayescal.pairwise.estimators.plain import as_comparisons
from bayescal.pairwise.models.observed import ObservedOutcomes, observed_name
from bayescal.pairwise.models.outcomes import OUTPUTS, log_chances
from bayescal.pairwise.results.bayesian import BayesianComparisonFit

if TYPE_CHECKING:
    import pymc as pm

_DRAWS_COMPARED = 3


@dataclass(frozen=True, kw_only=True)
class ComparisonModel(Model[Comparisons, BayesianComparisonFit]):
    """A Bayesian model of comparisons. Subclass it, and write a `build` that calls `observe`.

    ``fit`` samples the PyMC model by NUTS. The tables come from the variables below. Only the
    first is required, and a table leaves out what the model does.

    - ``quality`` (item): higher is better.
    - ``discrimination`` (rater) and ``level_discrimination`` (level): factors on a gap in quality.
    - ``lean`` (rater): the log-odds that are added in favour of the left item.
    - ``tie_width`` (rater): the advantage within which a rater calls a tie.

    ``fit.predict`` works if they account for the model's likelihood as they do in `BradleyTerry`.

    Parameters
    ----------
    priors : mapping, optional
        Replacements for the class's `default_priors`, which `build` reads by `add_prior`.

    Examples
    --------
    >>> import bayescal as bc, pymc as pm
    >>> class Plain(bc.pairwise.ComparisonModel):
    ...     def build(self, data):
    ...         with pm.Model(coords=data.coords) as model:
    ...             quality = pm.ZeroSumNormal("quality", 1.5, dims="item")
    ...             bc.pairwise.observe(data, quality[data.left] - quality[data.right])
    ...         return model
    """

    def _accept(self, data: Any) -> Comparisons:
        return as_comparisons(data)

    def _check_outputs(self, data: Comparisons, model: "pm.Model") -> None:
        from bayescal.inference.graph import at_start

        name = type(self).__name__
        quality = model.named_vars.get("quality")
        if quality is None or at_start(model, [quality])[0].shape != (data.n_items,):
            raise DataError(
                f"{name}.build must define a variable named 'quality', with dims='item'."
            )
        if (items := model.coords.get("item")) is not None and list(items) != list(data.items):
            raise DataError(f"{name}.build must have its items in the order of data.items.")
        if (data.weight < 1).any() and not model.potentials:
            warn(
                f"{name}.build counts the pairs of one ranking as independent, so its intervals "
                "are too narrow. Have it call bayescal.pairwise.observe, which weighs them.",
                ResultWarning,
            )

    def _summarized(self, data: Comparisons, posterior: Posterior, model: "pm.Model") -> Posterior:
        dims, summaries = dict(posterior.dims), {}
        for name, dim in OUTPUTS.items():
            if name not in posterior.draws:
                continue
            values, size = posterior.pooled(name), len(data.coords[dim])
            if values.ndim == 1:  # one for all
                summaries[name] = np.repeat(values[:, None], size, axis=1)
            elif values.shape[1:] == (size,) and (
                name == "quality" or model.named_vars_to_dims.get(name) in (None, (dim,))
            ):
                summaries[name], dims[name] = values, (dim,)
        predicts = self._follows_outputs(data, posterior, summaries, model)
        return replace(
            posterior, dims=dims, summaries=summaries | {"predicts": np.array([predicts])}
        )

    def _follows_outputs(
        self, data: Comparisons, posterior: Posterior, outputs: Arrays, model: "pm.Model"
    ) -> bool:
        """Say whether the outputs give the likelihood that the PyMC model does."""
        if observed_name(data, posterior.observed) is None:
            return False
        draws = islice(posterior.points(), _DRAWS_COMPARED)
        found = ObservedOutcomes(data, posterior.observed).log_likelihoods(model, draws)
        return all(
            np.allclose(log_p, log_chances({k: v[at] for k, v in outputs.items()}, data), atol=1e-4)
            for at, log_p in enumerate(found)
        )

    def _make_fit(
        self, data: Comparisons, posterior: Posterior, seed: int
    ) -> BayesianComparisonFit:
        return BayesianComparisonFit(data, self, posterior, seed)

    def _statistics(self, data: Comparisons) -> dict[str, float]:
        found = {"SD of the items' win rates": float(win_rate(data).std())}
        if data.has_ties:
            found["share of ties"] = float((data.outcome == TIE).mean())
        if data.has_sides:
            found["share won by the left"] = float((data.outcome == LEFT).mean())
        return found

    def _replica(self, data: Comparisons, observed: Arrays) -> Comparisons:
        if "outcome" not in observed:
            raise DataError(f"This needs {type(self).__name__}.build to call pairwise.observe.")
        return replace(data, outcome=observed["outcome"].astype(np.int64))
