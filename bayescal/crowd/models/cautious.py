"""The default model: raters who may be habitual, dependent or unevenly assigned."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.types import Codes, Mask
from bayescal.core.wording import counted
from bayescal.crowd.camps import find_camp
from bayescal.crowd.mixture import UNSEEN, Aimed, Given, Mixture, distinct
from bayescal.crowd.models.base import UNKNOWN_TERMS, varies
from bayescal.crowd.models.raters import (
    RaterModel,
    Sources,
    add_rows,
    level_fields,
    level_notes,
    level_tilt,
    tilted,
)
from bayescal.crowd.structure import (
    NONE,
    CautiousStructure,
    disputes,
    find_pools,
    find_rules,
    rule_weights,
)
from bayescal.data import Labels
from bayescal.inference import Prior
from bayescal.inference.terms import has_term, term, term_priors

#: Raters get matrices of their own if all of those together have no more entries than this,
#: or than there are labels.
_MOST_ENTRIES = 300_000
#: Disputes add two states for each pair of classes, which beyond so many cost too much.
_CLASSES_FOR_CAMPS = 10


class _Layout(NamedTuple):
    """What `Cautious` works out once for some ratings."""

    pool: Codes  # of each item
    firings: Any
    items: Codes  # among the fitted ones
    row: Codes  # for each source, a fitted rating with the same term of accuracy, or -1


@dataclass(frozen=True, kw_only=True)
class Cautious(RaterModel):
    """Each rater has a confusion matrix, and is not assumed to be independent or fairly assigned.

    An answer comes about in one of a few ways: it is right, it is given from habit or, if the
    classes are ordered, it is a near miss on the high or the low side. For rater j and class k::

        ways[j]        ~ Dirichlet(likeness typical[level of j])
        habit[j]       ~ Dirichlet(evenness / classes)
        confusion[j,k] ~ Dirichlet(concentration (the ways of j, applied to k))

    If raters answer at several levels of expertise, each level instead adds ``level_sd level_z``
    to the log-odds of a right answer. A rater's second label of an item is, with the chance
    ``repeat``, only their first again.

    Raters who work apart from the others have a pool of items, with class shares of its own. A
    rule is a rater who names one class or abstains, and so is evidence only by speaking::

        pool_shares[p] ~ Dirichlet(mixing shares)
        class[i]       ~ pool_shares[pool of i] + pull (the votes of the rules on i)

    A narrow rule's vote counts for more than a broad one's. If some raters form a camp, a share
    ``disputed`` of the items mislead either the camp or all the others.

    Parameters
    ----------
    prevalence : str, optional
        A formula, such as ``"~ age"``, for the log-odds of each item's classes.
    accuracy : str, optional
        A formula, such as ``"~ fellowship"``, for the log-odds that each label is right.
    use_expertise : bool, optional
        False ignores the levels of expertise. Otherwise the model learns what they are worth.
    hedge : bool
        Whether the calibration stage follows the posterior, and allows for what the model still
        gets wrong.
    priors : mapping, optional
        Replacements for any of `default_priors`.

    References
    ----------
    Dawid and Skene (1979), Maximum likelihood estimation of observer error-rates using the EM
    algorithm. Habits follow Hovy, Berg-Kirkpatrick, Vaswani and Hovy (2013), Learning whom to
    trust with MACE.

    Examples
    --------
    >>> import bayescal as bc
    >>> labels, _ = bc.simulate.Crowd(200, {"all": 5}, {"all": 0.8}).sample(seed=0)
    >>> bc.crowd.Cautious().fit(labels, seed=0).proba.shape
    (200, 2)
    """

    prevalence: str | None = None
    accuracy: str | None = None
    hedge: bool = True

    parts: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "prevalence": ("item", "class"),
        "accuracy": ("rating",),
    }
    default_priors: ClassVar[Mapping[str, Prior]] = {
        # Where few items have two labels, a flat prior lets a minority class pass for mistakes.
        "shares": Prior("Dirichlet", a=3),
        "typical": Prior("Dirichlet", a=2),
        "likeness": Prior("LogNormal", mu=1.6, sigma=1),
        "evenness": Prior("LogNormal", mu=2, sigma=1),
        "concentration": Prior("LogNormal", mu=3, sigma=1.5),
        "level_sd": Prior("HalfNormal", sigma=1),
        "repeat": Prior("Beta", alpha=1, beta=1),
        "mixing": Prior("LogNormal", mu=2, sigma=1.5),
        "pull": Prior("Gamma", alpha=1, beta=0.25),
        "disputed": Prior("Beta", alpha=1, beta=4),
        **term_priors(parts),
    }
    sampler = "bayescal.crowd.samplers:CautiousSampler"
    revision = 1
    _structure_type = CautiousStructure

    @property
    def _calibrates(self) -> bool:
        return self.hedge

    def structure(self, data: Labels) -> CautiousStructure:
        """Return the terms that these labels have room for, with their pools, rules and camp."""
        labels = self._accept(data)
        classes, named = labels.n_classes, self._rules(labels)
        people = (named == NONE)[labels.rater]
        detailed = labels.n_raters * classes**2 <= max(_MOST_ENTRIES, len(labels))
        levels = level_fields(labels, used=self.use_expertise is not False, may_tilt=True)
        # Camps are found by taking a rater's skill as fixed, and levels within raters deny that.
        camp = self._camp(labels, people & (detailed and not levels["tilted"]))
        pool, weight = self._pools(labels, people)
        found = CautiousStructure(
            **levels,
            ordered=labels.ordered and classes > 2,
            detailed=detailed,
            repeats=self._repeats(labels),
            pool=np.append(pool, NONE),
            pool_weight=np.append(weight, 0.0),
            named=np.append(named, NONE),
            rule=np.append(np.minimum(named, 0), NONE),
            rule_weight=np.zeros(0) if people.all() else rule_weights(labels, named),
            camp=np.append(camp, False),
            camp_share=float(camp[labels.rater].sum() / max(people.sum(), 1)),
            blend=disputes(classes, disputed=bool(camp.any())),
            regressions=self._regressions(labels),
            notes=level_notes(labels, levels),
        )
        return _described(found)

    # `benchmarks/label_ablation.py` turns each of these off.

    def _rules(self, labels: Labels) -> Codes:
        return find_rules(labels)

    def _pools(self, labels: Labels, people: Mask) -> tuple[Codes, Any]:
        return find_pools(labels, people)

    def _camp(self, labels: Labels, people: Mask) -> Mask:
        return find_camp(labels, people & (labels.n_classes <= _CLASSES_FOR_CAMPS))

    def _repeats(self, labels: Labels) -> bool:
        return bool(Given.of(labels).repeats.earlier.any())

    def _add_variables(self, labels: Labels, structure: CautiousStructure) -> None:
        import pymc as pm
        import pytensor.tensor as pt

        s, even = structure, np.full(structure.n_classes, 1 / structure.n_classes)
        shares = self.add_prior("shares", "class")
        if s.n_pools:
            add_rows("pool_shares", self.add_prior("mixing") * shares, s)
        present = {"pull": s.has_rules, "disputed": s.camp.any(), "repeat": s.repeats}
        for name in filter(present.get, present):
            self.add_prior(name)
        if s.camp.any():
            pm.Beta("camp_misled", *s.side_prior)
        if s.tilted:
            self.add_prior("level_sd")
            pm.Normal("level_z", dims="level")
        typical = pt.atleast_2d(self.add_prior("typical", s.dims["typical"]))
        ways = add_rows("ways", self.add_prior("likeness") * typical[s.usual_level * s.by_level], s)
        if s.detailed:
            habit = add_rows("habit", self.add_prior("evenness") * even, s)
            concentration = s.concentration or self.add_prior("concentration")
            add_rows("confusion", concentration * _implied(pt, s, ways, habit), s)

    def outputs(self, xp: Any, structure: CautiousStructure, point: Any) -> dict[str, Any]:
        """Return the ``level_effect``, if levels vary within raters."""
        if not structure.tilted:
            return {}
        levels = np.arange(len(structure.level_shares))
        effect = point["level_sd"] * point["level_z"]
        return {"level_effect": level_tilt(xp, structure, effect, levels)}

    def _sources(
        self, data: Labels, structure: Any, point: Any, given: Given, rows: Codes | None
    ) -> Sources:
        terms = np.zeros_like(data.item)
        if has_term(structure, point, "accuracy"):
            terms = _term_codes(data, structure, point)
        if rows is None:
            if has_term(structure, point, "prevalence") or varies(terms, data.rater):
                raise DataError(UNKNOWN_TERMS)
            rows = np.full(data.n_raters + 1, UNSEEN)
            rows[data.rater] = np.arange(len(data))
            rows = rows[given.rater]
        used = structure.by_level or structure.tilted
        position, example = distinct(given.rater, given.level * used, terms[rows])
        layout = _Layout(
            structure.item_pools(given) if structure.n_pools else given.item[:0],
            structure.firings(given) if structure.has_rules else None,
            data.item[rows[np.diff(given.item, prepend=-1) > 0]],
            rows[example],
        )
        return Sources(position, given.rater[example], given.level[example], layout)

    def _mixture(self, xp: Any, structure: Any, point: Any, sources: Sources) -> Mixture:
        s, classes, rater = structure, structure.n_classes, sources.rater
        shares, repeat = _shares(xp, s, point, sources.more), point["repeat"] if s.repeats else None
        names = (s.named[rater, None] == np.arange(classes)).astype(float)[:, None]
        is_person, tilt = 1 - names.sum(axis=2, keepdims=True), self._tilt(xp, s, point, sources)
        ways, owner = _ways(xp, s, point, sources)
        if tilt is not None and not s.detailed and not s.ordered:  # errors still fall evenly
            right = (1 - ways[:, 1] * (1 - 1 / classes)) * xp.exp(tilt)
            habit = ways[:, 1] / (right + ways[:, 1] * (1 - 1 / classes))
            ways, tilt = xp.stack([1 - habit, habit], axis=1), None
        if not s.detailed and xp is np and tilt is None:
            guess = is_person * ways[:, -1:, None] / classes + names
            aimed = is_person[:, 0] * ways[:, :-1]
            return Aimed(shares, guess, None, repeat, ways=aimed, aims=s.aims)
        if s.detailed:
            response = point["confusion"][owner].astype("float64")
            if (new := owner == UNSEEN).any():
                response[new] = _implied(np, s, ways[new], np.full(classes, 1 / classes))
        else:
            response = _implied(xp, s, ways, np.full(classes, 1 / classes))
        if tilt is not None:
            response = tilted(xp, response, tilt, np.eye(classes))
        states = None
        if s.blend.size:
            blend, states = s.blend[s.camp[rater] * 1], np.arange(s.blend.shape[1]) % classes
            response = blend @ response + (1 - blend.sum(axis=2, keepdims=True)) / classes
            shares = shares[..., states] * _kind_shares(s, point)[np.arange(len(states)) // classes]
        response = is_person * response + names if s.has_rules else response
        return Mixture(shares, response, states, repeat)

    def _tilt(self, xp: Any, s: CautiousStructure, point: Any, sources: Sources) -> Any:
        """Return all that is added to each source's log-odds of a right answer, or None."""
        found = []
        if s.tilted:
            effect = Cautious.outputs(self, xp, s, point)["level_effect"]
            found.append(effect[sources.level] * (sources.level != UNSEEN))
        if has_term(s, point, "accuracy"):
            added = term(xp, s, point, "accuracy")
            found.append(xp.concatenate([added, added.mean(keepdims=True)])[sources.more.row])
        return sum(found) if found else None


def _described(s: CautiousStructure) -> CautiousStructure:
    """Add the dims, coords and notes that follow from the terms."""
    ways = pd.Index(["right", *(["high", "low"] if s.ordered else []), "habit"])
    dims = {"shares": ("class",), "typical": ("level", "way")[not s.by_level :]}
    dims |= {"ways": ("rater", "way")}
    coords, notes = {"way": ways}, list(s.notes)
    if s.detailed:
        dims |= {"habit": ("rater", "given"), "confusion": ("rater", "class", "given")}
    else:
        notes.append("Raters have no matrices of their own, which would be too large.")
    if s.tilted:
        dims |= {"level_z": ("level",), "level_effect": ("level",)}
    if s.n_pools:
        dims["pool_shares"], coords["pool"] = ("pool", "class"), pd.RangeIndex(s.n_pools)
        notes.append(f"The raters work in {s.n_pools} pools, each with class shares of its own.")
    if s.has_rules:
        rules = counted(int((s.rule != NONE).sum()), "rater")
        notes.append(f"Taken for rules, which name one class or abstain: {rules}.")
    if s.camp.any():
        notes.append(f"A camp of {s.camp.sum()} raters may err together.")
    if s.repeats:
        notes.append("A rater's labels of one item may repeat each other.")
    return replace(s, dims=dims, coords=coords, notes=tuple(notes))


def _term_codes(data: Labels, structure: CautiousStructure, point: Any) -> Codes:
    """Return a code for each rating, which those with the same term of accuracy share."""
    if not isinstance(point, dict) and "accuracy_term" in point:
        return np.arange(len(data))
    regression = structure.regressions.get("accuracy")
    columns = [] if regression is None else [*regression.matrix.T, *regression.group]
    columns += [point["accuracy_term"]] if "accuracy_term" in point else []
    return distinct(*(pd.factorize(column)[0] for column in columns))[0]


def _implied(xp: Any, s: CautiousStructure, ways: Any, habit: Any) -> Any:
    """Return the matrices that some ways and habits imply."""
    return xp.tensordot(ways[:, :-1], s.aims, 1) + (ways[:, -1:] * habit)[:, None]


def _ways(xp: Any, s: CautiousStructure, point: Any, sources: Sources) -> tuple[Any, Codes]:
    """Return each source's ways, which are typical for a newcomer, and its row of the draws."""
    rater, level = sources.rater, sources.level
    owner = rater if s.owner is None else s.owner[rater, level]
    ways = point["ways"][owner].astype("float64")
    if (new := owner == UNSEEN).any():
        typical = np.atleast_2d(point["typical"])
        typical = np.vstack([typical, s.population_shares @ typical])
        ways[new] = typical[s.population(rater, level)[new]]
    return ways, owner


def _shares(xp: Any, s: CautiousStructure, point: Any, layout: _Layout) -> Any:
    """Return the class shares, which are each item's own if they differ."""
    shares = point["shares"].astype("float64")
    if s.n_pools:
        shares = xp.concatenate([point["pool_shares"], shares[None]])[layout.pool]
    if s.has_rules:
        firings = layout.firings if xp is np else layout.firings.toarray()
        shares = shares + (firings @ xp.atleast_1d(point["pull"])).reshape((-1, s.n_classes))
    if has_term(s, point, "prevalence"):
        added = term(xp, s, point, "prevalence")[layout.items]
        shares = shares * xp.exp(added - added.max(axis=1, keepdims=True))
    elif not s.has_rules:
        return shares
    return shares / shares.sum(axis=1, keepdims=True)


def _kind_shares(s: CautiousStructure, point: Any) -> Any:
    """Return the share of each kind of item. An earlier release's fit has them among its draws."""
    if "kind_shares" in point:
        return point["kind_shares"]
    others, disputed = s.n_classes - 1, point["disputed"]
    kind = np.arange(1 + 2 * others)
    side = kind % 2 + (1 - 2 * (kind % 2)) * point["camp_misled"]
    return (kind == 0) * (1 - disputed) + (kind > 0) * disputed * side / others
