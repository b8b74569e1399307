"""A chain of `Robust`: its layout as arrays, and its draws by their names in the PyMC model."""

from collections.abc import Mapping
from itertools import permutations

import numpy as np
from scipy import sparse

from bayescal.core.types import Arrays, Codes, Floats
from bayescal.data import Scores
from bayescal.inference import Prior
from bayescal.review.gibbs.chain import ScoreChain, make_design
from bayescal.review.gibbs.robust.reading_moves import BACKWARDS, CAREFUL, Doubts, Readings
from bayescal.review.gibbs.robust.sweep import Extras, sweep
from bayescal.review.gibbs.robust.term_moves import Coefficients, Rows, Terms
from bayescal.review.gibbs.state import Trace
from bayescal.review.models.bins import bin_of
from bayescal.review.models.robust.adjustments import projection
from bayescal.review.models.robust.layout import Layout
from bayescal.review.structure import count_matrix, group_mean

_OWNERS = ("item", "rater", "rating")
# So many sweeps trust every score, lest a harsh rater be written off before their offset is known.
_TRUSTING_SWEEPS = 10
_MOST_TURNED = 20
# A kind seldom changes, so it is drawn in this share of the sweeps, unless tuning sees it change.
_ATTENTION, _WATCH = 0.2, 3


class RobustChain(ScoreChain):
    """Holds the terms' coefficients and how each score is read, beside the `State`."""

    def __init__(
        self,
        data: Scores,
        layout: Layout,
        doubts: Doubts,
        terms: Terms,
        priors: Mapping[str, Prior],
        rng: np.random.Generator,
    ) -> None:
        bins, shaped, size = layout.scale.bins(data), "shape" in layout.curves, len(data)
        shapes = {
            "item": (data.n_items,),
            "offset": (data.n_raters,),
            "expertise": (data.n_levels,),
            "stretch": (data.n_raters,),
            "shape": (data.n_raters, layout.scale.n_zones if shaped else 1),
            "bend": (len(layout.scale),),
        }
        readings = Readings(
            kind=_first_kinds(data, rng),
            used=np.zeros(size, bool),
            segment=np.zeros(size, np.int64),
            end=np.zeros(size, np.int64),
            along=np.zeros(size),
            excess=np.zeros(size),
            error=np.zeros(size),
            shift=np.zeros(size),
            factor=np.ones(size),
        )
        own = Coefficients(
            np.zeros(len(terms.owner)), np.zeros(len(layout.zooms)), rng.uniform(0.2, 1, 2)
        )
        bins = bins._replace(zone=bins.zone * shaped)
        doubts = doubts._replace(attention=doubts.attention.copy())
        extras = Extras(bins, len(layout.curves), doubts, terms, readings, own)
        super().__init__(sweep, extras, make_design(data), shapes, priors, 0.0, rng)
        self.names -= {f"{name}_sd" for name in ("stretch", "shape") if name not in layout.curves}
        self.trusting = _TRUSTING_SWEEPS

    def tune(self, sweeps: int) -> None:
        """Make sweeps and discard them, and attend more to the raters whose kind is in doubt."""
        extras, count = self.scores, min(sweeps, self.trusting)
        doubts = extras.doubts
        kinds = np.arange(doubts.log_kind.shape[1])
        held = np.where(kinds == extras.readings.kind[:, None], 0.0, -np.inf)
        trusting = doubts._replace(log_kind=held, slip_odds=1e-9 * doubts.slip_odds)
        self.scores, self.trusting = extras._replace(doubts=trusting), self.trusting - count
        super().tune(count)
        self.scores = extras
        for done in range(count, sweeps, _WATCH):
            super().tune(min(_WATCH, sweeps - done))
            doubts.attention[extras.readings.kind != CAREFUL] = 1.0

    def run(self, draws: int, sweeps: int) -> Arrays:
        """Make more draws. ``rise`` is quality in the sweep's own units."""
        found, pools = super().run(draws, sweeps), self.scores.terms.pools
        ends = np.cumsum(
            [pools, pools, len(self.scores.own.values) - 2 * pools, len(self.scores.own.zoom), 1]
        )
        items, raters, shift, zoom, item_sd, rater_sd = np.split(self.kept, ends, axis=1)
        if pools:
            found |= {"pool_sd": item_sd[:, 0], "pool_ratio": (rater_sd / item_sd)[:, 0]}
            found |= {"pool_z": items / item_sd, "pool_offset_z": raters / rater_sd}
        return found | {name: v for name, v in (("shift", shift), ("zoom", zoom)) if v.shape[1]}

    def _sweep(self, trace: Trace) -> None:
        self.kept = np.empty((len(trace.values), sum(map(len, self.scores.own))))
        self.sweep(self.rng, self.design, self.state, self.priors, trace, self.scores, self.kept)


def make_doubts(data: Scores, layout: Layout) -> Doubts:
    """Lay out what may be wrong with each score."""
    scale, mistakes, load = layout.scale, layout.mistakes, np.bincount(data.rater)
    option = bin_of(scale.options, data.score)
    guess = mistakes.guess[:, option]
    fixed = np.vstack([np.full((2, len(data)), 1 - mistakes.slip), guess])
    segment = np.searchsorted(scale.knots[1:-1], mistakes.edges, side="right")
    turned = scale.edges[0] + scale.edges[-1] - 2 * data.score / scale.unit
    return Doubts(
        item=np.array(data.item, np.int64),
        rater=np.array(data.rater, np.int64),
        option=option,
        slip_odds=mistakes.slip * guess[0] / (1 - mistakes.slip),
        log_kind=mistakes.by_rater(np, fixed).T.copy(),
        segment=segment,
        along=mistakes.edges - scale.knots[segment],
        knots=scale.place(scale.knots),
        turn=group_mean(turned, data.rater, data.n_raters),
        attention=np.full(data.n_raters, _ATTENTION),
        by_rater=np.argsort(data.rater, kind="stable"),
        rater_start=np.r_[0, load.cumsum()],
        item_start=np.array(data.item_start, np.int64),
        repeated=count_matrix(data).max(axis=1).toarray().ravel() > 1,
    )


def make_terms(data: Scores, layout: Layout, priors: Mapping[str, Prior]) -> Terms:
    """Lay out the pools and the adjustments, and the lines along which they trade."""
    pools, adjustments = layout.pools, layout.adjustments
    blocks = [
        ("item", pools.item),
        ("rater", pools.rater),
        *((a.owner, a.columns) for a in adjustments),
    ]
    columns = [
        sparse.vstack(
            [
                rows if of == owner else sparse.csr_array((rows.shape[0], size))
                for of, rows in blocks
            ]
        )
        for owner, size in zip(_OWNERS, (data.n_items, data.n_raters, len(data)), strict=True)
    ]
    owner = np.repeat(
        [_OWNERS.index(of) for of, _ in blocks], [rows.shape[0] for _, rows in blocks]
    )
    families = [pools.item[:, data.item], pools.rater[:, data.rater]]
    families += [
        *(a.by_score(data) for a in adjustments),
        sparse.csr_array(np.ones((1, len(data)))),
    ]
    lines = _lines(families, np.flatnonzero(owner == _OWNERS.index("rating")))
    return Terms(
        pools=len(pools),
        scales=np.array([priors[name]["beta"] for name in ("pool_sd", "pool_ratio")]),
        owner=owner,
        columns=(_rows(columns[0]), _rows(columns[1]), _rows(columns[2])),
        lines=_rows(lines),
        images=_rows(lines @ sparse.vstack(families, "csr")),
        zoomed=_rows(layout.zoomed),
        zoom_shift=2 * len(pools) + layout.zooms,
        zoom_start=np.cumsum([0, *(len(a.labels) for a in adjustments if a.grouped)]),
    )


def _lines(families: list[sparse.csr_array], alone: Codes) -> sparse.csr_array:
    """Return steps in the coefficients of these families of columns, the first two the pools'.

    A pattern's quality trades against its harshness. Any other column trades against each family
    that explains most of it, and the coefficients `alone` also move by themselves.
    """
    ends = np.cumsum([0, *(family.shape[0] for family in families)])
    identity = sparse.eye_array(ends[-1], format="csr")
    own = [identity[ends[k] : ends[k + 1]] for k in range(len(families))]
    lines = [own[0] - own[1], identity[alone]]
    for target, other in permutations(range(len(families)), 2):
        if target >= 2:
            slopes = projection(families[target], families[other])
            explained = (slopes @ families[other]).power(2).sum(axis=1)
            close = np.flatnonzero(explained > families[target].power(2).sum(axis=1) / 2)
            lines.append((own[target] - slopes @ own[other])[close])
    return sparse.vstack(lines, "csr")


def _rows(matrix: sparse.sparray) -> Rows:
    rows = sparse.csr_array(matrix)
    return Rows(
        rows.indptr.astype(np.int64), rows.indices.astype(np.int64), rows.data.astype(float)
    )


def _first_kinds(data: Scores, rng: np.random.Generator) -> Codes:
    """Start as backwards those who plainly oppose the others, the worst first.

    On a small panel, one such rater can make the items seem all alike, and then nothing would show
    which way any rater reads the scale.
    """
    kind, load = np.zeros(data.n_raters, np.int64), np.bincount(data.rater)
    score: Floats = data.score - group_mean(data.score, data.rater, data.n_raters)[data.rater]
    for _ in range(_MOST_TURNED):
        product = score * (np.bincount(data.item, score)[data.item] - score)
        spread = np.sqrt(np.bincount(data.rater, product**2)) + np.finfo(float).tiny
        # Between two who oppose only each other, chains must be free to differ.
        accord = np.bincount(data.rater, product) / spread + rng.uniform(0, 0.01, len(load))
        if accord.min() > -3:
            break
        kind[accord.argmin()] ^= BACKWARDS
        score = np.where(data.rater == accord.argmin(), -score, score)
    return kind
