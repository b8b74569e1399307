"""The one observed variable that all label models share, so that LOO can compare them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayescal.core.errors import DataError
from bayescal.core.types import Codes
from bayescal.crowd.mixture import Repeats, allowed_states, averager
from bayescal.crowd.votes import gold_codes
from bayescal.data import Labels

NAME = "labels"
DIMS = ("item", "slot")
#: The names under which `observe` keeps its arguments in the model, for the fit to read.
SHARES, RESPONSE, SOURCE, CLASSES, REPEAT = (
    f"{NAME}_{x}" for x in ("shares", "response", "source", "classes", "repeat")
)
ACCURACY = "accuracy"
#: What fills the slots of an item that has fewer labels than the most.
PADDING = -1
# A finite stand-in for log 0, which keeps gradients finite.
_IMPOSSIBLE = -1e30
_TINY = np.finfo(float).tiny


def _slots(labels: Labels) -> Codes:
    return np.arange(len(labels)) - labels.item_start[labels.item]


def padded(labels: Labels) -> NDArray[Any]:
    """Return the class codes with one row for each item."""
    slot = _slots(labels)
    dtype = np.min_scalar_type(-labels.n_classes)
    table = np.full((labels.n_items, slot.max() + 1), PADDING, dtype=dtype)
    table[labels.item, slot] = labels.label
    return table


def unpadded(labels: Labels, table: NDArray[Any]) -> Codes:
    """Undo `padded`."""
    return table[labels.item, _slots(labels)].astype(np.int64)


def observe(
    data: Labels,
    shares: Any,
    response: Any,
    source: Codes | None = None,
    classes: Codes | None = None,
    repeat: Any = None,
) -> Any:
    """End a label model: add the labels to it, with each item's true class summed out.

    The fit computes all its tables from `shares` and `response`, which the model keeps as
    ``labels_shares`` and ``labels_response``. Each rater's ``accuracy`` is named too.

    Parameters
    ----------
    data : Labels
        The data. A gold item's class is given, so it says nothing of the class shares.
    shares : tensor
        The probability of each class, shaped ``(class,)``, or ``(item, class)`` if items differ.
    response : tensor
        The probability that a rater gives each class under each truth, shaped
        ``(rater, class, given)``.
    source : numpy.ndarray, optional
        For each rating, the matrix of `response` that it follows; ``data.rater`` by default.
        Give ``data.level`` for a matrix to each level of expertise.
    classes : numpy.ndarray, optional
        For a model with several kinds of item in a class. `shares` and the rows of `response`
        are then of hidden states, and this holds the position of each state's class.
    repeat : tensor, optional
        The chance that a rater's second label of an item only repeats their first. Without it,
        a rater's labels of one item are independent.

    Returns
    -------
    tensor
        The observed variable, ``labels``.

    Examples
    --------
    >>> import bayescal as bc, numpy as np, pymc as pm
    >>> class Coins(bc.crowd.LabelModel):
    ...     def build(self, data):
    ...         right = np.eye(2)
    ...         with pm.Model(coords=data.coords) as model:
    ...             p = pm.Beta("p", 4, 2, dims="rater")[:, None, None]
    ...             bc.crowd.observe(data, [0.5, 0.5], p * right + (1 - p) * (1 - right))
    ...         return model
    """
    import pymc as pm
    import pytensor.tensor as pt
    from pytensor.gradient import disconnected_grad

    shares, response = (pt.as_tensor(x).astype("float64") for x in (shares, response))
    if shares.ndim not in (1, 2) or response.ndim != 3:
        raise DataError(
            "observe takes shares shaped (class,) or (item, class), and a response shaped "
            f"(rater, class, given), but these have {shares.ndim} and {response.ndim} axes."
        )
    _name_outputs(data, shares, response, source, classes)
    source = data.rater if source is None else np.asarray(source)
    table, item, slot = padded(data).astype(np.int64), data.item, _slots(data)
    state_class = np.arange(data.n_classes) if classes is None else np.asarray(classes)
    allowed = allowed_states(gold_codes(data), state_class).astype(float)

    repeats, odds = Repeats(item, data.rater), pt.zeros(())
    if repeat is not None:
        repeat = pm.Deterministic(REPEAT, pt.as_tensor(repeat).astype("float64"))
        odds = repeat / (1 - repeat)

    def simulate(weights: Any, response: Any, odds: Any, size: Any) -> Any:
        prior = allowed * weights
        state = pm.Categorical.dist(prior / prior.sum(axis=-1, keepdims=True))
        given = pm.Categorical.dist(response[source, state[item]])
        if repeat is not None:
            given = given[repeats.origins(pt, odds, pm.Uniform.dist(size=len(item)))]
        return pt.full(table.shape, PADDING, dtype="int64")[item, slot].set(given)

    def logp(value: Any, weights: Any, response: Any, odds: Any) -> Any:
        given, chances = value[item, slot], pt.maximum(response, _TINY).transpose(0, 2, 1)
        terms = pt.log(chances)[source, given]
        if repeat is not None:
            later, earlier = repeats.pairs()
            same = pt.zeros(len(item))[later].inc(pt.eq(given[later], given[earlier]))
            terms = pt.log(chances[source, given] + odds * same[:, None])
            terms -= pt.log1p(odds * repeats.earlier)[:, None]
        joint = pt.zeros(allowed.shape)[item].inc(terms) + pt.log(pt.maximum(weights, _TINY))
        if data.gold is not None:
            joint += _IMPOSSIBLE * (1 - allowed) - pt.log((allowed * weights).sum(axis=1))[:, None]
        top = disconnected_grad(joint.max(axis=1))
        return top + pt.log(pt.exp(joint - top[:, None]).sum(axis=1))

    return pm.CustomDist(
        NAME,
        shares,
        response,
        odds,
        dist=simulate,
        logp=logp,
        signature="(s),(g,s,k),()->(n)",
        dtype="int64",
        observed=table,
        dims=DIMS,
    )


def _name_outputs(
    data: Labels, shares: Any, response: Any, source: Codes | None, classes: Codes | None
) -> None:
    import pymc as pm
    import pytensor.tensor as pt

    from bayescal.inference.graph import output

    model = pm.modelcontext(None)
    model.add_coords(
        {dim: values for dim, values in data.coords.items() if dim not in model.coords}
    )
    sender, state = "rater", "class"
    if source is not None:
        sender, source = "labels_sources", np.asarray(source)
        if source.shape != (len(data),) or source.dtype.kind not in "iu" or source.min() < 0:
            raise DataError(
                "observe takes as source= a position for each rating, as data.level is."
            )
        model.add_coord(sender, range(source.max() + 1))
        response = response[: source.max() + 1]
        pm.Data(SOURCE, source, dims="rating")
    if classes is not None:
        state = "labels_states"
        model.add_coord(state, range(len(classes)))
        pm.Data(CLASSES, np.asarray(classes), dims=state)
    pm.Deterministic(SHARES, shares, dims=("item", state)[-shares.ndim :])
    pm.Deterministic(RESPONSE, response, dims=(sender, state, "given"))
    if source is None or not np.array_equal(source, data.level):
        state_class = np.arange(data.n_classes) if classes is None else np.asarray(classes)
        hits = response[:, np.arange(len(state_class)), state_class]
        accuracy = (hits * pt.atleast_2d(shares).mean(axis=0)).sum(axis=1)
        if source is not None:
            mean = averager(data.rater, source).tocoo()
            accuracy = pt.zeros(data.n_raters)[mean.row].inc(mean.data * accuracy[mean.col])
        output(ACCURACY, accuracy, "rater")
