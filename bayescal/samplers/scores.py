"""The sampler of single scores: a structure as its sweep's arrays, and the draws by their names."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise, permutations
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bayescal.core.types import Arrays, Codes, Floats
from bayescal.data import Scores
from bayescal.inference import Prior
from bayescal.samplers import readings as reading
from bayescal.samplers.blocks.gaussian import Coefficients, Lines, Rows, rows_of
from bayescal.samplers.blocks.ordinal import Curves, Places
from bayescal.samplers.driver import Sampler
from bayescal.samplers.readings import Doubts, Readings
from bayescal.samplers.score_sweep import (
    ITEMS,
    MEAN,
    RATERS,
    SCORES,
    Family,
    Noise,
    State,
    Zooms,
    sweep,
)

# The SDs that are not those of a term on the scale of impressions.
_SDS = ("noise", "expertise_sd", "slope_sd", "stretch_sd", "shape_sd")
_OWNERS = ("item", "rater", "rating")
# A kind seldom changes, so it is drawn in this share of sweeps, unless tuning finds it in doubt.
_ATTENTION = 0.1
_MOST_TURNED = 20
# Beyond so many scores there are fewer chains, which discard fewer draws, and fewer draws.
_MANY_SCORES = 3000


@dataclass(frozen=True)
class _Term:
    """Coefficients that share a prior: its `scale` is their SD's, if that is `learned`."""

    name: str
    owner: int
    columns: sparse.csr_array
    scale: float
    mu: float = 0.0
    learned: bool = False

    def __len__(self) -> int:
        return int(self.columns.shape[0])


def _marks(codes: Codes) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(codes)), (codes - codes.min(), np.arange(len(codes)))))


def _terms(structure: Any, priors: Mapping[str, Prior]) -> list[_Term]:
    """List the terms on the scale of impressions."""

    def fixed(name: str, owner: int, columns: Any) -> _Term:
        prior = priors[name].parameters
        return _Term(name, owner, sparse.csr_array(columns), prior["sigma"], prior.get("mu", 0.0))

    def learned(name: str, owner: int, columns: Any, prior: str) -> _Term:
        (scale,) = priors[prior].parameters.values()
        return _Term(name, owner, sparse.csr_array(columns), scale, learned=True)

    items, raters = structure.item.max() + 1, structure.rater.max() + 1
    found = [
        learned("item_z", ITEMS, sparse.eye_array(items), "item_sd"),
        learned("offset_z", RATERS, sparse.eye_array(raters), "offset_sd"),
        fixed("mean", RATERS, np.ones((1, raters))),
    ]
    if "pool_z" in structure.dims:
        found.append(learned("pool_z", ITEMS, structure.pools.item, "pool_sd"))
        found.append(learned("pool_offset_z", RATERS, structure.pools.rater, "pool_ratio"))
    found += [fixed("shift", _OWNERS.index(a.owner), a.columns) for a in structure.adjustments]
    for part, regression in structure.regressions.items():
        owner, sign = (ITEMS, 1) if part == "quality" else (RATERS, -structure.sign)
        if regression.predictors:
            found.append(fixed(f"{part}_beta", owner, sign * regression.matrix.T))
        for codes in regression.group:
            found.append(
                learned(f"{part}_group_z", owner, sign * _marks(codes), f"{part}_group_sd")
            )
    return found


def _lines(structure: Any, terms: list[_Term]) -> list[Lines]:
    """Choose the directions in which the coefficients move, by their owner.

    Each moves alone. A pattern's quality trades against its harshness, and the items of a connected
    part of the design against its offsets. Any other term trades against each that explains most
    of it.
    """
    ends = list(accumulate(map(len, terms), initial=0))
    identity, names = sparse.eye_array(ends[-1], format="csr"), [term.name for term in terms]
    rows, sloped = (structure.item, structure.rater, slice(None)), "slope_z" in structure.dims
    found: list[list[tuple[Any, Any, Any]]] = [[], [], []]
    steps, images = [], []
    for at, term in enumerate(terms):
        step, image = identity[ends[at] : ends[at + 1]], term.columns
        if term.name.endswith("_beta"):  # predictors may be far from orthogonal
            basis = sparse.csr_array(np.linalg.inv(np.linalg.qr(image.toarray().T, mode="r")).T)
            step, image = basis @ step, basis @ image
        if at >= MEAN:
            lead = np.arange(ends[at], ends[at + 1]) if term.learned else -1
            found[term.owner].append((step, image, lead))
        steps.append(step)
        images.append(image[:, rows[term.owner]])
    if "pool_z" in names:
        at = names.index("pool_z")
        lead = np.arange(ends[at + 1], ends[at + 2])
        found[SCORES].append((steps[at + 1] - steps[at], images[at + 1] - images[at], lead))
    if not sloped:
        nodes = sparse.vstack(images[:MEAN])
        parts = _marks(connected_components(nodes @ nodes.T)[1])
        step = parts @ sparse.vstack([steps[ITEMS], -steps[RATERS]])
        found[SCORES].append((step, sparse.csr_array((parts.shape[0], nodes.shape[1])), -1))
    for target, other in permutations(range(len(terms)), 2):
        apart = other == terms[target].owner != SCORES or (sloped and other == ITEMS)
        if target >= MEAN and not names[target].startswith("pool") and not apart:
            own, onto = images[target], images[other]
            slopes = (own @ onto.T / np.maximum(onto.power(2).sum(axis=1), 1e-9)).tocsr()
            left = own - slopes @ onto
            left = left * (abs(left) > 1e-12)
            close = np.flatnonzero(left.power(2).sum(axis=1) < own.power(2).sum(axis=1) / 2)
            found[SCORES].append(((steps[target] - slopes @ steps[other])[close], left[close], -1))
    return list(map(_stacked, found))


def _stacked(lines: list[tuple[Any, Any, Any]]) -> Lines:
    steps, images = (_joined([line[k] for line in lines]) for k in range(2))
    leads = [np.broadcast_to(lead, step.shape[:1]) for step, _, lead in lines]
    return Lines(steps, images, np.concatenate([np.zeros(0, np.int64), *leads]))


def _joined(blocks: list[Any]) -> Rows:
    return rows_of(sparse.vstack(blocks) if blocks else np.zeros((0, 0)))


def _doubts(structure: Any, priors: Mapping[str, Prior], score: Floats) -> Doubts:
    scale, item, rater, size = structure.scale, structure.item, structure.rater, len(score)
    option, load = np.searchsorted(scale.edges[0], score / scale.unit), np.bincount(rater)
    later, earlier = structure.precedents if len(structure.pair) else (item[:0], item[:0])
    same = np.bincount(later, option[later] == option[earlier], size)
    beta = [
        (priors[name]["alpha"], priors[name]["beta"]) if name in structure.dims else (0.0, 0.0)
        for name in ("repeat_share", "copying")
    ]
    return Doubts(
        option=option,
        pair=np.array(structure.pair) if len(structure.pair) else np.full(size, -1),
        echo=same / np.maximum(np.bincount(later, minlength=size), 1),
        slip=float(structure.slip),
        log_kind=np.log(structure.kinds),
        guess=np.array(structure.guess) if structure.slip else np.ones((1, len(scale.options))),
        segment=scale.located[0],
        along=scale.located[1],
        turn=np.bincount(rater, scale.mirrored(score) - score) / load / scale.unit,
        by_rater=np.argsort(rater, kind="stable"),
        rater_start=np.r_[0, load.cumsum()],
        item_start=np.r_[0, np.bincount(item).cumsum()],
        priors=np.array(beta, float),
    )


def _columns(terms: list[_Term], owner: int, size: int) -> Rows:
    """Return a row for each coefficient after the effects, which is empty for another owner's."""
    own = (
        t.columns if t.owner == owner else sparse.csr_array((len(t), size)) for t in terms[MEAN:]
    )
    return _joined(list(own))


def _first_kinds(structure: Any, score: Floats, rng: np.random.Generator) -> Codes:
    """Start as backwards those who plainly oppose the others, the worst first.

    On a small panel, one such rater can make the items seem all alike, and then nothing would show
    which way any rater reads the scale.
    """
    size = structure.rater.max() + 1
    rows = np.unique(structure.item * size + structure.rater, return_index=True)[1]
    item, rater, score = structure.item[rows], structure.rater[rows], score[rows]
    kind = np.zeros(size, np.int64)
    score = score - (np.bincount(rater, score) / np.bincount(rater))[rater]
    for _ in range(_MOST_TURNED if structure.slip else 0):
        product = score * (np.bincount(item, score)[item] - score)
        spread = np.sqrt(np.bincount(rater, product**2)) + np.finfo(float).tiny
        # Between two who oppose only each other, chains must be free to differ.
        accord = np.bincount(rater, product) / spread + rng.uniform(0, 0.01, size)
        if accord.min() > -3:
            break
        kind[accord.argmin()] ^= reading.BACKWARDS
        score = np.where(rater == accord.argmin(), -score, score)
    return kind


class ScoreSampler(Sampler[State]):
    """Draws what each rater perceived, and given that the effects and the cut points.

    Attributes
    ----------
    derive : callable
        Given by the model: its outputs at some draws, which are kept with them.
    """

    parts: ClassVar[Collection[str]] = ("quality", "harshness")
    unthinned: ClassVar[Collection[str]] = ("quality",)
    derive: Callable[[Arrays], Arrays]

    def __init__(self, data: Scores) -> None:
        self.score, self.visits = np.array(data.score, float), len(data)

    def length(self, structure: Any) -> Mapping[str, int]:
        """Return the default `draws`, `tune` and `chains`."""
        if self.visits > _MANY_SCORES:
            return {"draws": 600, "tune": 100, "chains": 2}
        return {"draws": 1000 if structure.ordered else 500, "tune": 100, "chains": 4}

    def init(self, structure: Any, priors: Mapping[str, Prior], rng: np.random.Generator) -> State:
        """Return a start of its own for each chain, so that R-hat can tell if they forget it."""
        if getattr(self, "structure", None) is not structure:
            self._lay_out(structure, priors)
        terms, sigma, scale, dims = self.terms, self.sigma, structure.scale, structure.dims
        items, raters = map(len, terms[:MEAN])
        size, levels = len(self.score), len(structure.share)
        stored = np.zeros(sum(map(math.prod, self.shapes.values())))
        own, names = self._views(stored), np.array([term.name for term in terms])
        values, sd, cauchy = own["values"], own["sd"], np.strings.startswith(names, "pool")
        learned = np.array([term.scale * term.learned for term in terms])
        start = np.where(cauchy, 1.0, learned) * rng.uniform(0.2, 1, len(terms))
        sd[:] = np.where(learned, start, [term.scale for term in terms])
        own["sds"][:] = sigma * rng.uniform(0.2, 1, len(sigma))
        own["repeats"][:] = rng.uniform(0.3, 0.7, 2) * (self.doubts.priors[:, 0] > 0)
        bend, zoom = (priors.get(name, priors["mean"]) for name in ("bend", "zoom"))
        own["bend"][:], values[items + raters] = bend["mu"], terms[MEAN].mu

        def family(effects: Floats, sd: Floats, prior: float, group: Codes, lines: Lines) -> Family:
            cells = np.divmod(np.arange((group.max() + 1) * levels), levels)
            return Family(
                effects, sd, prior, group, group * levels + structure.level, *cells, lines
            )

        item, rater, weight = np.array(structure.item), np.array(structure.rater), np.ones(size)
        term_of = np.repeat(np.arange(len(terms)), list(map(len, terms)))
        parent = np.where(names == "pool_offset_z", np.arange(len(terms)) - 1, -1)
        mu = np.array([term.mu for term in terms])
        return State(
            stored=stored,
            sweeps=np.zeros(1, np.int64),
            score=np.zeros(0) if structure.ordered else (self.score - scale.centre) / scale.unit,
            coefficients=Coefficients(values, term_of, mu, sd, learned, cauchy, parent),
            families=(
                family(values[:items], sd[:1], learned[ITEMS], item, self.lines[ITEMS]),
                family(
                    values[items:][:raters], sd[1:2], learned[RATERS], rater, self.lines[RATERS]
                ),
                family(own["slope"], own["sds"][2:3], sigma[2], rater, _stacked([])),
            ),
            columns=self.columns,
            across=self.lines[SCORES],
            noise=Noise(
                own["sds"][:2],
                sigma[:2],
                own["expertise"],
                np.zeros(levels),
                float(structure.noise_floor),
                np.array(structure.level),
                weight,
            ),
            zooms=Zooms(
                own["zoom"],
                zoom["sigma"],
                rows_of(structure.shifted[structure.zooms]),
                np.flatnonzero(names[term_of] == "shift")[structure.zooms],
                np.cumsum([0, *(len(a.labels) for a in structure.adjustments if a.grouped)]),
            ),
            curves=Curves(
                *(own["bend"], own["stretch"], own["shape"], own["sds"][3:], sigma[3:]),
                learned=("stretch_z" in dims) + ("shape_z" in dims),
                mu=bend["mu"],
                sigma=bend["sigma"],
                zone=structure.zone * ("shape_z" in dims),
                knots=scale.place(scale.knots),
                gaps=np.zeros_like(own["bend"]),
                factors=np.zeros_like(own["shape"]),
                below=np.zeros((len(scale.knots), own["shape"].shape[1])),
            ),
            places=Places(
                item=item,
                rater=rater,
                segment=np.zeros(size, np.int64),
                along=np.zeros(size),
                end=np.zeros(size, np.int64),
                factor=np.ones(size),
                height=np.zeros(size),
                precision=np.zeros(size),
                residual=np.zeros(size),
            ),
            doubts=self.doubts,
            readings=Readings(
                kind=_first_kinds(structure, self.score, rng),
                attention=np.full(raters, _ATTENTION),
                status=np.full(size, reading.ASIDE),
                weight=weight,
                expected=np.zeros(size),
                repeats=own["repeats"],
                shared=own["repeat"],
                bounds=np.zeros((size, 3)),
            ),
        )

    def _lay_out(self, structure: Any, priors: Mapping[str, Prior]) -> None:
        """Make what all the chains share."""
        terms, dims = _terms(structure, priors), structure.dims
        self.structure, self.priors, self.terms = structure, priors, terms
        self.lines, self.doubts = _lines(structure, terms), _doubts(structure, priors, self.score)
        items, raters = map(len, terms[:MEAN])
        self.columns: Any = tuple(
            map(partial(_columns, terms), range(3), (items, raters, len(self.score)))
        )
        self.sigma = np.array([priors.get(name, priors["noise"])["sigma"] for name in _SDS])
        self.shapes = {
            "values": (sum(map(len, terms)),),
            "sd": (len(terms),),
            "sds": (len(_SDS),),
            "expertise": (len(structure.share),),
            "slope": (raters * ("slope_z" in dims),),
            "zoom": (len(structure.zooms),),
            "bend": (len(structure.zone),),
            "stretch": (raters,),
            "shape": (raters, structure.zone[-1] + 1 if "shape_z" in dims else 1),
            "repeats": (2,),
            "repeat": (structure.pair.max(initial=-1) + 1,),
        }

    def step(
        self, rng: np.random.Generator, structure: Any, state: State, sweeps: int, tuning: int
    ) -> None:
        """Make so many sweeps."""
        sweep(rng, state, np.empty((1, len(state.stored))), int(sweeps), tuning > 0)

    def position(self, state: State) -> Arrays:
        """Return the free variables that the sweep moves, and the outputs that follow."""
        return {name: v[0] for name, v in self._named(state.stored[None], np.zeros).items()}

    def draws(
        self, rng: np.random.Generator, structure: Any, state: State, count: int, sweeps: int
    ) -> Arrays:
        """Return `count` positions, `sweeps` apart."""
        trace = np.empty((count, len(state.stored)))
        sweep(rng, state, trace, int(sweeps), False)
        return self._named(trace, rng.standard_normal)

    def _views(self, stored: Floats) -> Arrays:
        """Cut the last axis into the state's pieces, without copying."""
        ends = accumulate(map(math.prod, self.shapes.values()), initial=0)
        return {
            name: stored[..., start:stop].reshape(*stored.shape[:-1], *shape)
            for (name, shape), (start, stop) in zip(
                self.shapes.items(), pairwise(ends), strict=True
            )
        }

    def _named(self, trace: Floats, normal: Callable[[tuple[int, int]], Floats]) -> Arrays:
        """Return rows of the state by their names in the PyMC model, with their outputs."""
        own, dims, pieces = self._views(trace), self.structure.dims, defaultdict(list)
        ends = accumulate(map(len, self.terms), initial=0)
        for f, (term, (start, stop)) in enumerate(zip(self.terms, pairwise(ends), strict=True)):
            sd = own["sd"][:, f : f + 1]
            pieces[term.name].append(own["values"][:, start:stop] / (sd if term.learned else 1))
            if term.learned:
                pieces[f"{term.name[:-2]}_sd"].append(sd)
        found = {name: np.hstack(columns) for name, columns in pieces.items()}
        for name in "mean", "item_sd", "offset_sd", "pool_sd", "pool_offset_sd":
            if name in found:
                found[name] = found[name][:, 0]
        if "pool_z" in dims:
            found["pool_ratio"] = found.pop("pool_offset_sd") / found["pool_sd"]
        found["base_noise"], *sds = own["sds"].T
        for name, sd in zip(("expertise", "slope", "stretch", "shape"), sds, strict=True):
            if f"{name}_z" in dims:
                found |= {f"{name}_sd": sd, f"{name}_z": (own[name].T / sd).T}
        more = {"bend": own["bend"], "zoom": own["zoom"], "repeat_z": own["repeat"]}
        more["repeat_share"], more["copying"] = own["repeats"].T
        found |= {name: values for name, values in more.items() if name in dims}
        if "part" in dims:
            # No score depends on it. Opposite pairs of draws keep its noise out of the ranks.
            half = normal(((len(trace) + 1) // 2, self.structure.parts[ITEMS].max() + 1))
            pairs = np.hstack([half, -half]).reshape(-1, half.shape[1])
            found["part"] = self.priors["part"]["sigma"] * pairs[: len(trace)]
        # These fill the memory, and need few digits.
        found = {k: v.astype(np.float32) if k.endswith("_z") else v for k, v in found.items()}
        return found | self.derive(found)


class AffineSampler(ScoreSampler):
    """Its trades of slopes against items know of no formula for quality."""

    parts: ClassVar[Collection[str]] = ("harshness",)
