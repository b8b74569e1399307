"""What a fit of labels cannot vouch for."""

import numpy as np
from scipy import special

from bayescal.core.types import Codes, Floats
from bayescal.core.wording import counted, option, quoted
from bayescal.crowd.copies import Copy
from bayescal.crowd.votes import gold_codes, leaders
from bayescal.data import Labels
from bayescal.data.labels import NO_GOLD
from bayescal.inference.findings import Finding

#: Sole labels are overruled without a word on up to this share of the items.
_NOTABLE_SHARE = 0.05
#: A panel has at most so many raters, who each label at least this share of the items on average.
_PANEL, _NEARLY_ALL = 12, 0.8
#: A class's share is far from the vote's if it differs by this much, or by less and twofold...
_FAR, _FAR_IF_TWOFOLD = 0.1, 0.03
#: ...and by so many items.
_LEAST_ITEMS = 10
_NAMED_PAIRS = 3
#: A fit that is right clashes with its gold about this often.
_FALSE_ALARM = 0.002
#: Smaller gaps between the share right and the share expected do not matter, however sure.
_LEAST_GAP = 0.08


def overruled(data: Labels, votes: Codes, answers: Codes) -> list[Finding]:
    """Find the answers that go against all of an item's labels."""
    n, found = votes.sum(axis=1), []
    against = (votes[np.arange(data.n_items), answers] == 0) & (gold_codes(data) == NO_GOLD)

    def add(kind: str, text: str, marked: np.ndarray) -> None:
        figures = {"count": int(marked.sum()), "total": data.n_items}
        found.append(Finding(kind, text, tuple(data.items[marked]), figures=figures))

    if (sole := against & (n == 1)).sum() > _NOTABLE_SHARE * data.n_items:
        text = (
            "The answer overrules an item's only label on {count:,} of {total:,} items. That is a "
            "guess unless many other items have several labels, or gold. Look at the rows of "
            "fit.items marked overruled, and consider second labels for them."
        )
        add("overruled_sole", text, sole)
    if (unanimous := against & (n > 1) & (votes.max(axis=1) == n)).any():
        text = (
            "The answer overrules a unanimous vote on {count:,} of {total:,} items ({items}): "
            "their raters seem unreliable, or the class rare. Look at the rows of fit.items marked "
            "overruled, and at fit.raters."
        )
        add("overruled_unanimous", text, unanimous)
    return found


def shifted_shares(data: Labels, votes: Codes, answers: Codes) -> list[Finding]:
    """Find the class whose share of the answers is furthest from the vote's, if that is far."""
    ahead = leaders(votes)
    # Where the answer is known, a vote that differs is no reason for doubt.
    known = gold_codes(data) != NO_GOLD
    ahead[known] = np.arange(data.n_classes) == answers[known, None]
    voted: Floats = (ahead / ahead.sum(axis=1, keepdims=True)).mean(axis=0)
    answered = np.bincount(answers, minlength=data.n_classes) / data.n_items
    gap = np.abs(answered - voted)
    twofold = np.maximum(answered, voted) > 2 * np.minimum(answered, voted)
    least = np.maximum(np.where(twofold, _FAR_IF_TWOFOLD, _FAR), _LEAST_ITEMS / data.n_items)
    if (gap < least).all():
        return []
    k = int((gap / least).argmax())
    text = (
        "The class {label} has {answered:.0%} of the answers, but {voted:.0%} of the plain vote. "
        "That is right if raters lean toward or away from it, and wrong if the model has taken one "
        "class for another. Check some of the rows of fit.items marked overruled, and give their "
        f"true classes as {option('gold')}."
    )
    figures = {"label": quoted(data.classes[k]), "answered": answered[k], "voted": voted[k]}
    return [Finding("shares", text, tuple(data.items[answers == k]), figures=figures)]


def consensus(data: Labels) -> list[Finding]:
    """Find a few raters who label everything, and so can show only their consensus."""
    if data.gold is not None or data.n_raters > _PANEL:
        return []
    met = len(np.unique(data.item * data.n_raters + data.rater)) / data.n_items
    if met < _NEARLY_ALL * data.n_raters:
        return []
    text = (
        "With {panel} for nearly every item and no gold, the probabilities measure their "
        "consensus, not the truth: a mistake that they share goes unseen. Gold answers for a "
        f"random sample would show it ({option('gold_is_random')})."
    )
    return [Finding("consensus", text, figures={"panel": counted(data.n_raters, "rater")})]


def copying(data: Labels, copies: list[Copy]) -> list[Finding]:
    """Name the first few pairs of near copies, if there are any."""
    if not copies:
        return []
    named = copies[:_NAMED_PAIRS]
    pairs = "; ".join(
        f"{{raters[{2 * at}]}} and {{raters[{2 * at + 1}]}} agree on {copy.agreement:.0%} of "
        "the items that they share"
        for at, copy in enumerate(named)
    )
    if len(copies) > _NAMED_PAIRS:
        pairs += f"; and {len(copies) - _NAMED_PAIRS} more pairs"
    text = (
        f"Some raters are near copies of each other: {pairs}. That is far more than their "
        "agreement with the others explains, so their shared mistakes may count twice. Gold "
        "answers for a random sample would show how much; see also copy_of in fit.raters."
    )
    raters = data.raters[[code for copy in named for code in (copy.first, copy.second)]]
    return [Finding("near_copies", text, raters=tuple(raters), figures={"pairs": len(copies)})]


def clash(data: Labels, proba: Floats, confusions: Floats) -> list[Finding]:
    """Find the clearest clash of picked gold with the model.

    `proba` is what their labels say of the gold items, and `confusions` holds the model's matrices
    for the raters of those.
    """
    every = gold_codes(data)
    kept, gold = every[data.item] != NO_GOLD, every[every != NO_GOLD]
    rater, truth = data.rater[kept], every[data.item[kept]]
    expected = confusions[np.unique(rater, return_inverse=True)[1], truth, truth]
    answers = _shortfalls(np.zeros_like(gold), proba.argmax(axis=1) == gold, proba.max(axis=1))
    raters = _shortfalls(rater, data.label[kept] == truth, expected)
    p, n, hits, hoped = np.hstack([answers, raters])
    p[1:] *= np.count_nonzero(n[1:])
    p[hoped - hits < _LEAST_GAP * n] = 1
    if p[at := int(p.argmin())] > _FALSE_ALARM / 2:
        return []
    whose = "the labels of {raters}" if at else "its own answers"
    text = (
        f"The gold contradicts the fit, which expects {{expected:.0%}} of {whose} on gold items to "
        "be right, where {right:.0%} are. The raters may share a mistake, and their many labels "
        "outvote the gold. If the gold items were picked for being hard, this may be harmless. If "
        f"they are a random sample, set {option('gold_is_random')} and they will correct the fit."
    )
    figures = {"n": int(n[at]), "right": hits[at] / n[at], "expected": hoped[at] / n[at]}
    return [Finding("clash", text, raters=(data.raters[at - 1],) if at else (), figures=figures)]


def _shortfalls(group: Codes, right: Floats, expected: Floats) -> Floats:
    """Return rows of each group's chance of so few right answers, its size, hits and hopes."""
    n, hits, hoped = (np.bincount(group, weights) for weights in (None, right, expected))
    # The binomial has heavier tails than a sum of unequal chances, so this errs toward silence.
    p = special.bdtr(hits, n, (hoped / np.maximum(n, 1)).clip(0, 0.995))
    return np.array([np.where(n > 0, p, 1), n, hits, hoped])
