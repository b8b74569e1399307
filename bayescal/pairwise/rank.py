"""One call from comparisons to a fit."""

from typing import Any

from bayescal.core.types import Seed
from bayescal.data.comparisons import Comparisons
from bayescal.inference.rules import Choice, fit_rule
from bayescal.pairwise.estimators.plain import ExactMLE, PlugIn, WinRate, as_comparisons
from bayescal.pairwise.models.bradley_terry import BradleyTerry

#: The rules that have a name, for `rank` and the command line.
MODELS = {
    "bradley-terry": BradleyTerry,
    "win-rate": WinRate,
    "exact-mle": ExactMLE,
    "plug-in": PlugIn,
}


def rank(data: Any, *, model: Any = None, seed: Seed = None, **options: Any) -> Any:
    """Estimate each item's quality from comparisons, allowing for whom it met and who judged.

    Parameters
    ----------
    data : Comparisons, path or DataFrame
        The comparisons. Use `bayescal.read_comparisons` first if they need any of its options.
    model : rule or str, optional
        A model or estimator, or its name: ``"bradley-terry"`` (the default), ``"win-rate"``,
        ``"exact-mle"`` or ``"plug-in"``.
    seed : int, optional
        The same seed gives the same fit.
    **options
        For a Bayesian model: ``engine``, ``draws``, ``tune``, ``chains`` and ``progressbar``.

    Returns
    -------
    BayesianComparisonFit or ComparisonFit
        With ``quality``, ``items``, ``raters``, ``predict``, ``select`` and ``lottery``.

    Examples
    --------
    >>> import bayescal as bc
    >>> data, _ = bc.simulate.Tournament().sample(seed=0)
    >>> int(bc.rank(data, seed=0).select(10)["selected"].sum())
    10
    """
    return fit_rule(model, MODELS, _choose, as_comparisons(data), seed, options)


def _choose(data: Comparisons) -> Choice:
    return Choice(
        BradleyTerry(),
        "BradleyTerry was chosen because it allows for the strength of each item's opponents, and "
        "corrects for raters only as far as they prove to differ.",
    )
