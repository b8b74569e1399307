"""A chain of the model of criteria: its arrays, and their names in the PyMC model."""

from collections.abc import Callable

import numpy as np

from bayescal.core.types import Arrays
from bayescal.inference import Prior
from bayescal.review.criteria.equations import Equations
from bayescal.review.criteria.gibbs.sweeps import sweep
from bayescal.review.criteria.state import Priors, State

_GENERAL = ("item_sd", "offset_sd", "impression_sd")
_BULKY = {
    *("quality", "slope", "item_z", "offset_z", "item_profile_z", "rater_profile_z"),
    *("impression_z", "weight_z", "blank_z", "theme_z"),
}
_PLAIN = {
    *("mean", "item_profile_sd", "rater_profile_sd", "noise", "expertise", "weight", "weight_sd"),
    *("halo", "theme_loading"),
}


def read_priors(prior: Callable[[str], Prior]) -> Priors:
    """Return the numbers of the priors, each of which `prior` gives by name."""

    def scale(name: str) -> float:
        parameters = prior(name).parameters
        return parameters["scale" if "scale" in parameters else "sigma"]

    return Priors(
        **{f"{name}_mu": prior(name)["mu"] for name in ("mean", "weight", "halo")},
        **{name: scale(name) for name in _PLAIN},
        general_sd=np.array([scale(name) for name in _GENERAL]),
        pool_scale=np.array([prior(name)["beta"] for name in ("pool_sd", "pool_ratio")]),
        loading=scale("loading_shift"),
    )


class CriteriaChain:
    """Sweeps a `State`, and gives its draws by the names of the PyMC model."""

    def __init__(self, equations: Equations, priors: Priors, rng: np.random.Generator) -> None:
        self.equations, self.priors, self.rng = equations, priors, rng
        data, design = equations.data, equations.design
        columns, reviews = design.stated.shape
        weights, patterns = equations.n_criteria * data.has_overall, len(design.item_pattern)

        def apart(sigma: float, size: int) -> np.ndarray:
            # Chains start apart, so that R-hat can tell whether they have forgotten where.
            return sigma * rng.uniform(0.4, 1.0, size)

        self.state = State(
            value=np.ascontiguousarray(np.nan_to_num(equations.standard)),
            trusted=design.stated | design.blank,
            wild=np.zeros(reviews, dtype=bool),
            mean=np.zeros((columns, len(design.covariates))),
            loading=equations.is_criterion.astype(float),
            general_sd=priors.general_sd * apart(1.0, len(_GENERAL)),
            item=np.zeros(data.n_items),
            offset=np.zeros(data.n_raters),
            pool=np.zeros((2, patterns)),
            pool_scale=priors.pool_scale * apart(2.0, 2) if patterns else np.zeros(0),
            slope=np.ones(data.n_raters),
            impression=np.zeros(reviews),
            expertise=np.zeros(data.n_levels),
            theme=np.zeros(data.n_items),
            theme_loading=np.zeros(columns),
            item_profile=np.zeros((columns, data.n_items)),
            item_profile_sd=apart(priors.item_profile_sd, columns),
            rater_profile=np.zeros((columns, data.n_raters)),
            rater_profile_sd=apart(priors.rater_profile_sd, columns),
            noise=apart(1.0, columns),
            weight=np.full(weights, 1 / equations.n_criteria),
            rater_weight=np.zeros((weights, data.n_raters)),
            weight_sd=apart(priors.weight_sd, weights),
        )

    def tune(self, sweeps: int) -> None:
        """Make sweeps and discard them; no move adapts."""
        sweep(self.rng, self.equations.design, self.state, self.priors, int(sweeps))

    def run(self, draws: int, sweeps: int) -> Arrays:
        """Make more draws, with quality beside the free variables."""
        points = []
        for _ in range(draws):
            self.tune(sweeps)
            point = self.point()
            points.append(point | {"quality": self.equations.quality(point)})
        # Single precision halves the bulk, but the loadings must sum to exactly zero.
        return {
            name: np.array([p[name] for p in points], np.float32 if name in _BULKY else float)
            for name in points[0]
        }

    def point(self) -> Arrays:
        """Return the state as PyMC holds it, with each effect divided by its SD."""
        state, equations = self.state, self.equations
        design, criteria = equations.design, equations.n_criteria
        plain = ["noise", "slope", "item_profile_sd", "rater_profile_sd"]
        plain += ["expertise"] * (len(state.expertise) > 1)
        point = {name: getattr(state, name).copy() for name in plain}
        point |= dict(zip(_GENERAL, state.general_sd, strict=True))
        point["mean"] = state.mean[:, 0].copy()
        if len(design.covariates) > 1:
            point["shift"] = state.mean[:, 1:].copy()
        point["item_z"] = (state.item - state.pool[0] @ design.item_pattern) / point["item_sd"]
        own_offset = state.offset - state.pool[1] @ design.rater_pattern
        point["offset_z"] = own_offset / point["offset_sd"]
        for name in "item_profile", "rater_profile":
            point[f"{name}_z"] = getattr(state, name) / point[f"{name}_sd"][:, None]
        if len(state.pool_scale):
            point["pool_sd"], point["pool_ratio"] = state.pool_scale
            point["pool_z"], point["pool_offset_z"] = (state.pool.T / state.pool_scale.cumprod()).T
        point["impression_z"] = state.impression / equations.impression_sd(point)[design.level]
        if equations.has_loadings:
            point |= {"theme_z": state.theme.copy(), "theme_loading": state.theme_loading.copy()}
            point["loading_shift"] = state.loading[:criteria] - state.loading[:criteria].mean()
        if len(state.weight):
            point |= {"weight": state.weight.copy(), "weight_sd": state.weight_sd.copy()}
            point["weight_z"] = state.rater_weight / state.weight_sd[:, None]
            point["halo"] = state.loading[-1]
        if design.blank.any():
            column, review = design.blank.nonzero()
            unexpected = (state.value - equations.expected(point))[column, review]
            unexpected -= state.loading[column] * state.impression[review]
            point["blank_z"] = unexpected / equations.cell_sd(point)[column]
        return point
