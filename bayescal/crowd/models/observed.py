"""The one observed variable that all label models share, so that LOO can compare them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayescal.core.types import Codes
from bayescal.crowd.models.mixture import allowed_states
from bayescal.crowd.votes import gold_codes
from bayescal.data import Labels

NAME = "labels"
DIMS = ("item", "slot")
#: What fills the slots of an item that has fewer labels than the most.
PADDING = -1
# A finite stand-in for log 0, which keeps gradients finite.
_IMPOSSIBLE = -1e30


def coords(labels: Labels) -> dict[str, Any]:
    """Return the named dimensions of a label model. ``given`` is the class a rater answers."""
    return {
        "item": labels.items,
        "slot": np.arange(np.diff(labels.item_start).max()),
        "rater": labels.raters,
        "level": labels.levels,
        "class": labels.classes,
        "given": labels.classes,
    }


def _slots(labels: Labels) -> Codes:
    return np.arange(len(labels)) - labels.item_start[labels.item]


def padded(labels: Labels) -> NDArray[Any]:
    """Return the class codes with one row for each item."""
    slot = _slots(labels)
    dtype = np.min_scalar_type(-labels.n_classes)
    table = np.full((labels.n_items, slot.max() + 1), PADDING, dtype=dtype)
    table[labels.item, slot] = labels.label
    return table


def observe(
    labels: Labels, weights: Any, response: Any, source: Codes, classes: Codes | None = None
) -> Any:
    """Add the labels to the PyMC model being built, with each item's state summed out.

    Parameters
    ----------
    labels : Labels
        The data. A gold item's class is given, so it says nothing of the class shares.
    weights : tensor
        The probability of each state.
    response : tensor
        The probability of each label, shaped ``(source, state, label)``.
    source : numpy.ndarray
        The source of each rating.
    classes : numpy.ndarray, optional
        The class of each state, unless the states are the classes.
    """
    import pymc as pm
    import pytensor.tensor as pt
    from pytensor.gradient import disconnected_grad

    table, item, slot = padded(labels).astype(np.int64), labels.item, _slots(labels)
    state_class = np.arange(labels.n_classes) if classes is None else np.asarray(classes)
    allowed = allowed_states(gold_codes(labels), state_class).astype(float)

    def simulate(weights: Any, response: Any, size: Any) -> Any:
        prior = allowed * weights
        state = pm.Categorical.dist(prior / prior.sum(axis=-1, keepdims=True))
        given = pm.Categorical.dist(response[source, state[item]])
        return pt.full(table.shape, PADDING, dtype="int64")[item, slot].set(given)

    def logp(value: Any, weights: Any, response: Any) -> Any:
        terms = pt.log(response).transpose(0, 2, 1)[source, value[item, slot]]
        joint = pt.zeros(allowed.shape)[item].inc(terms) + pt.log(weights)
        if labels.gold is not None:
            joint += _IMPOSSIBLE * (1 - allowed) - pt.log(pt.dot(allowed, weights))[:, None]
        top = disconnected_grad(joint.max(axis=1))
        return top + pt.log(pt.exp(joint - top[:, None]).sum(axis=1))

    return pm.CustomDist(
        NAME,
        pt.as_tensor(weights),
        pt.as_tensor(response),
        dist=simulate,
        logp=logp,
        signature="(s),(g,s,k)->(n)",
        dtype="int64",
        observed=table,
        dims=DIMS,
    )
