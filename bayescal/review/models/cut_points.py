"""The equations of the monotone model: from raters' cut points to scores, and to its outputs.

Where a function takes `xp`, that is NumPy or PyTensor.
"""

from typing import Any

import numpy as np

from bayescal.core.types import Floats
from bayescal.data import Scores
from bayescal.review.models.bins import midpoints
from bayescal.review.models.effects import Point, effect
from bayescal.review.models.outputs import CURVE_POINTS
from bayescal.review.models.segments import Segments

# In SDs of noise, an edge this far away stands for an open end; infinity has no gradient.
_OPEN = 100.0
# Quality is read off so many points, so that its cost adds items and raters.
_GRID_POINTS = 64


def slopes_of(xp: Any, scale: Segments, point: Point) -> Any:
    """Return each rater's distance between cut points on each segment, per unit of score."""
    shape = effect(point, "shape")[:, scale.zone]
    return xp.exp(point["bend"] + effect(point, "stretch")[:, None] + shape)


def perceived(data: Scores, point: Point) -> tuple[Any, Any]:
    """Return the mean and SD of what the rater of each score perceives."""
    mean = point["mean"] + effect(point, "offset")[data.rater] + effect(point, "item")[data.item]
    return mean, point["level_noise"][data.level]


def cuts_of(xp: Any, scale: Segments, point: Point, places: Floats) -> Any:
    """Return, by rater and place, the item effect at which the rater's perception reaches it."""
    shift = point["mean"] + effect(point, "offset")[:, None]
    return slopes_of(xp, scale, point) @ places.T - shift


def describe(xp: Any, scale: Segments, curves: Any, noise_variance: Any, share: Floats) -> Any:
    """Return the outputs that follow from the raters' curves, and the noise at each level."""
    typical = curves.mean(axis=0)
    # Where items hardly differ, a ratio of SDs would be one of rounding errors.
    least = 1e-9 * scale.unit
    variance = [typical.var(), curves.var(axis=0).mean(), (noise_variance * share).sum()]
    return {
        "harshness": typical.mean() - curves.mean(axis=1),
        "spread": (curves.std(axis=1) + least) / (typical.std() + least),
        "score_noise": xp.sqrt(noise_variance),
        "variance": xp.stack(variance),
        "curves": scale.options[0] + curves,
    }


def outputs(scale: Segments, model: Point, share: Floats) -> dict[str, Any]:
    """Return every output of the PyMC model. A score is expected to rise at each cut it passes."""
    import pytensor.tensor as pt

    steps, rise = scale.steps()
    rise, cuts = scale.unit * rise, cuts_of(pt, scale, model, steps)

    def passed(at: Any) -> Any:
        """Return the chance of passing each cut, by rater, item effect, level and cut."""
        gap = at[:, None, None] - cuts[:, None, None, :]
        return pt.erfc(-gap / model["level_noise"][:, None] / 2**0.5) / 2

    chances = passed(model["item_sd"] * CURVE_POINTS)
    first = (chances * rise).sum(axis=3)
    second = (chances * np.diff(rise.cumsum() ** 2, prepend=0.0)).sum(axis=3)
    noise_variance = pt.maximum((second - first**2).mean(axis=(0, 1)), 0)
    item = effect(model, "item")
    low, step = item.min(), (item.max() - item.min() + 1e-12) / (_GRID_POINTS - 1)
    on_grid = (passed(low + step * np.arange(_GRID_POINTS)) * np.outer(share, rise)).sum(
        axis=(2, 3)
    )
    curve, position = scale.options[0] + on_grid.mean(axis=0), (item - low) / step
    cell = pt.clip(position.astype("int64"), 0, _GRID_POINTS - 2)
    quality = curve[cell] + (position - cell) * (curve[cell + 1] - curve[cell])
    curves = (first * share).sum(axis=2)
    return {"quality": quality, **describe(pt, scale, curves, noise_variance, share)}


def reported(xp: Any, scale: Segments, perception: Any, slopes: Any) -> Any:
    """Return the position of the option that each perception leads to."""
    starts = slopes @ scale.place(scale.knots[:-1]).T
    covered = xp.clip((perception[..., None] - starts) / slopes, 0, np.diff(scale.knots))
    # Rounding must not leave a perception above every cut point short of the last edge.
    option = xp.searchsorted(scale.edges - scale.edges[0] - 1e-12, covered.sum(axis=-1))
    return xp.where(perception < starts[..., 0], 0, option)


def simulate(scale: Segments, expected: Any, noise: Any, slopes: Any, size: Any) -> Any:
    """Return the scores as a PyMC variable."""
    import pymc as pm
    import pytensor.tensor as pt

    perception = pm.Normal.dist(expected, noise, size=size)
    return pt.as_tensor(scale.options)[reported(pt, scale, perception, slopes)]


def logp(scale: Segments, value: Any, expected: Any, noise: Any, slopes: Any) -> Any:
    """Return the log probability of each score's bin."""
    import pymc as pm
    import pytensor.tensor as pt

    option = pt.searchsorted(midpoints(scale.options), value)
    low, high = (
        ((slopes * pt.as_tensor(scale.place(edge))[option]).sum(axis=-1) - expected) / noise
        for edge in scale.bounds()
    )
    low -= _OPEN * pt.eq(option, 0)
    high += _OPEN * pt.eq(option, len(scale.edges))
    # The lower tail keeps its precision, so a bin in the upper one is mirrored.
    flip = low > -high
    near = pm.logcdf(pm.Normal.dist(), pt.where(flip, -low, high))
    far = pm.logcdf(pm.Normal.dist(), pt.where(flip, -high, low))
    return near + pt.log1mexp(far - near)
