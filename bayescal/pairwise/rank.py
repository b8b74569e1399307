"""One call from comparisons to a fit."""

from collections.abc import Sequence
from typing import Any

from bayescal.core.errors import DataError
from bayescal.core.types import Seed
from bayescal.core.wording import listed, option
from bayescal.data.comparisons import Comparisons
from bayescal.inference.formulas import covariates_of
from bayescal.inference.rules import Choice, fit_rule, rule_named
from bayescal.pairwise.estimators import ExactMLE, PlugIn, WinRate, as_comparisons
from bayescal.pairwise.models import BradleyTerry

#: The rules that have a name, for `rank` and the command line.
MODELS = {
    "bradley-terry": BradleyTerry,
    "win-rate": WinRate,
    "exact-mle": ExactMLE,
    "plug-in": PlugIn,
}


def rank(
    data: Any,
    *,
    model: Any = None,
    adjust: str | Sequence[str] = (),
    seed: Seed = None,
    **options: Any,
) -> Any:
    """Estimate each item's quality from comparisons, allowing for whom it met and who judged.

    Parameters
    ----------
    data : Comparisons, path or DataFrame
        The comparisons. Use `bayescal.read_comparisons` first if they need any of its options.
    model : rule or str, optional
        A model or estimator, or its name: ``"bradley-terry"`` (the default), ``"win-rate"``,
        ``"exact-mle"`` or ``"plug-in"``.
    adjust : str or list of str, optional
        Covariates whose sway over a comparison should not count as quality, such as each answer's
        length. They are added to the formula of ``advantage``. Of a path or DataFrame, name the
        columns without their side: ``"length"`` for ``left_length`` and ``right_length``.
    seed : int, optional
        The same seed gives the same fit.
    **options
        ``ci_prob``; for a Bayesian model, the other options of its ``fit``; and for
        `BradleyTerry`, the formulas ``quality`` and ``advantage``.

    Returns
    -------
    BayesianComparisonFit or ComparisonFit
        With ``quality``, ``items``, ``raters``, ``predict``, ``elo``, ``select`` and ``lottery``.

    Examples
    --------
    >>> import bayescal as bc
    >>> data, _ = bc.simulate.Tournament().sample(seed=0)
    >>> int(bc.rank(data, seed=0).select(10)["selected"].sum())
    10
    """
    names = [adjust] if isinstance(adjust, str) else list(dict.fromkeys(adjust or ()))
    columns = list(dict.fromkeys([*names, *covariates_of(model, options, BradleyTerry.parts)]))
    data = as_comparisons(data, covariates=columns or None)
    if not names:
        return fit_rule(model, MODELS, _choose, data, seed, options)
    rule = _choose(data).rule if model in (None, "auto") else model
    rule = rule_named(rule, MODELS) if isinstance(rule, str) else rule
    if not isinstance(rule, BradleyTerry):
        raise DataError(f"{option('adjust')} needs the default model, so drop {option('model')}.")
    terms = [name if str(name).isidentifier() else f"`{name}`" for name in names]
    given = options.get("advantage") or rule.advantage
    options["advantage"] = " + ".join([str(given), *terms]) if given else f"~ {' + '.join(terms)}"
    fit = fit_rule(model, MODELS, _choose, data, seed, options)
    fit.reason = f"{fit.reason} Quality is with {listed(names)} held equal.".strip()
    return fit


def _choose(data: Comparisons) -> Choice:
    return Choice(
        BradleyTerry(),
        "BradleyTerry was chosen because it allows for the strength of each item's opponents, and "
        "corrects for raters only as far as they prove to differ.",
    )
