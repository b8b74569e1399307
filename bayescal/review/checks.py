"""What the assignment cannot show, and whether replicas from a fit look like the real panel."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from bayescal.core.types import Codes, Floats
from bayescal.core.wording import counted, option
from bayescal.data import Scores
from bayescal.inference import Diagnosis
from bayescal.inference.findings import Finding
from bayescal.inference.predictive import compare, verdict
from bayescal.review.scale import bin_of
from bayescal.review.structure import Pools, connected_parts, count_matrix, group_mean

# Independent reviews of proposals have a reliability of about 0.35, and of video clips 0.8.
_MOST_RELIABILITY = 0.85
# The SD of what items borrow from their pools, as a share of the SD of their quality.
_MOST_BORROWED = 0.1
_MOST_RATERS_FOR_BRIDGES = 600
_LEAST_GROUP_SHARE, _LEAST_GROUP = 0.1, 5
_NAMED = 5
_REMEDY = (
    "Have a few more raters score items of another group. If the groups should not be compared, "
    f"select by track, or name the track in {option('adjust')}."
)

REPLICAS = 400
_LEAST_SCORES = 5  # fewer say nothing about how a rater uses the scale

# For each check of the whole panel, what it means if the data lie below or above the replicas.
_PANEL_FINDINGS = {
    "disagreement within items": (
        "Scores of one item are closer together than the model expects.",
        "Scores of one item are further apart than the model expects.",
    ),
    "unevenness of disagreement": (
        "Raters disagree about all items more evenly than the model expects.",
        "Some items divide the raters much more than others, so their intervals are too narrow.",
    ),
    "exact agreement": (
        "Raters give an item the very same score less often than the model expects.",
        "Raters give an item the very same score more often than the model expects; they may "
        "have conferred, or share a favourite option.",
    ),
    "differences in raters' means": (
        "Raters' mean scores are more alike than the model expects; they may mark on a curve.",
        "Raters' mean scores differ more than the model expects.",
    ),
    "differences in raters' spreads": (
        "Raters spread their scores more alike than the model expects.",
        "Raters differ in how much of the scale they use more than the model expects.",
    ),
    "use of favourite options": (
        "Raters repeat a favourite option less often than the model expects.",
        "Raters repeat a favourite option more often than the model expects.",
    ),
}
_PASSED = (
    "Panels simulated from the model look like this one, in the agreement within items and in the "
    "raters' use of the scale."
)
_RATER_FINDINGS = {
    "rater's mean": "the mean score of",
    "rater's spread": "the spread of the scores of",
    "rater's favourite option": "the use of one favourite option by",
}


def design_findings(scores: Scores, track: Codes) -> Iterator[Finding]:
    """Say where the assignment cannot separate raters from items, or items from noise.

    Items are compared only within their `track`, since what tells tracks apart was adjusted for.
    """
    if count_matrix(scores).count_nonzero(axis=0).max() < 2:
        yield Finding(
            "single_reviews",
            "No rater scored two items, so a harsh rater cannot be told from noise, and "
            "calibration can add nothing to the raw mean.",
        )
    elif _count_splits(scores, track, least=1):
        found = unlinked_groups(scores, rater_groups(scores))
        yield replace(
            found,
            text=f"{found.text} A harsh group cannot be told from a group with weak items, so "
            f"comparisons between groups are much less sure than those within one. {_REMEDY}",
        )
    if bridges := _bridges(scores, track):
        yield Finding(
            "bridge",
            f"Only {counted(len(bridges), 'rater')}, {{raters}}, "
            f"{'links' if len(bridges) == 1 else 'link'} groups of raters who share no other "
            "items. Comparisons between the groups rest on those scores, and on their having been "
            f"given on one scale. {_REMEDY}",
            raters=tuple(scores.raters[bridges]),
        )
    if len(scores) == scores.n_items:
        yield Finding(
            "single_scores",
            "No item has two scores, so the data cannot tell quality from noise, and the "
            "intervals and probabilities rest on the priors.",
        )


def agreement_findings(scores: Scores, variance: Floats) -> Iterator[Finding]:
    """Say so if the scores agree too well, given the `variance` of items, raters and noise."""
    items, _, noise = variance
    if len(scores) > scores.n_items and items > _MOST_RELIABILITY * (items + noise):
        yield Finding(
            "agreement",
            "The scores of an item agree unusually well: {share:.0%} of their variation, apart "
            "from calibration, is shared. If the raters discussed the items or saw each other's "
            "scores, they share their errors too, which no model can see, and the intervals and "
            "probabilities are far too sure. If so, use the scores given before that.",
            figures={"share": items / (items + noise)},
        )


def borrowing_findings(borrowed: Floats, quality: Floats) -> Iterator[Finding]:
    """Say so if items owe much of their quality to who reviewed them."""
    if borrowed.std() > _MOST_BORROWED * quality.std():
        yield Finding(
            "borrowing",
            "The items were not dealt out at random: those that share raters are alike in quality. "
            "So each estimate leans on who reviewed the item, beyond its own scores, typically by "
            "{points:.2g} points. See fit.borrowed; if that must not count, model='exact-mle' "
            "(--model) corrects for harshness alone.",
            figures={"points": borrowed.std()},
        )


def rater_groups(scores: Scores) -> list[Codes]:
    """Split the raters' codes into groups that share no items, the largest first."""
    active = np.unique(scores.rater)
    part = connected_parts(scores)[2][active]
    order = np.argsort(part, kind="stable")
    groups = np.split(active[order], np.flatnonzero(np.diff(part[order])) + 1)
    return sorted(groups, key=len, reverse=True)


def unlinked_groups(scores: Scores, groups: list[Codes]) -> Finding:
    """Say that the raters fall into these groups, and name the first few of the first few."""
    named: list[int] = []
    lists = []
    for group in groups[:_NAMED]:
        fields = (f"{{raters[{len(named) + at}]}}" for at in range(len(group[:_NAMED])))
        more = f" and {len(group) - _NAMED:,} more" if len(group) > _NAMED else ""
        lists.append("{{" + ", ".join(fields) + more + "}}")
        named += group[:_NAMED].tolist()
    if len(groups) > _NAMED:
        lists.append(f"and {len(groups) - _NAMED:,} more")
    text = f"The raters fall into {{groups:,}} groups that share no items: {'; '.join(lists)}."
    raters = tuple(scores.raters[named])
    return Finding("unlinked_groups", text, raters=raters, figures={"groups": len(groups)})


def _count_splits(scores: Scores, track: Codes, least: float, without: Codes | None = None) -> int:
    """Count the breaks within tracks, between connected parts that have at least so many items."""
    part = connected_parts(scores, without)[1]
    large = np.bincount(part)[part] >= least
    return len(np.unique(np.c_[part, track][large], axis=0)) - len(np.unique(track[large]))


def _bridges(scores: Scores, track: Codes) -> list[int]:
    """Return the one or two raters without whom a large part of the design would fall apart."""
    if scores.n_raters > _MOST_RATERS_FOR_BRIDGES or not len(pools := Pools.of(scores)):
        return []
    strain = (pools.item[:, scores.item] - pools.rater[:, scores.rater]).power(2).sum(axis=0)
    suspects = np.argsort(-np.bincount(scores.rater, strain))[:3]
    least = max(_LEAST_GROUP, _LEAST_GROUP_SHARE * scores.n_items)
    before = _count_splits(scores, track, least)
    for bridges in (*suspects[:, None], suspects[:2]):
        if _count_splits(scores, track, least, bridges) > before:
            return sorted(bridges.tolist())
    return []


def check_replicas(scores: Scores, replicas: Iterable[np.ndarray], ci_prob: float) -> Diagnosis:
    """Hold statistics of the scores against those of replicas, each a full set of scores."""
    options = scores.options
    discrete = scores.scale is not None or len(options) <= len(scores) / 4
    if discrete:
        replicas = (options[bin_of(options, replica)] for replica in replicas)
    busy = np.flatnonzero(np.bincount(scores.rater) >= _LEAST_SCORES)
    statistics = [
        _statistics(scores, values, busy, options if discrete else None)
        for part in ([scores.score], replicas)
        for values in part
    ]
    tables = []
    for check in (*_PANEL_FINDINGS, *_RATER_FINDINGS):
        if check in statistics[0]:
            values = np.array([found[check] for found in statistics]).reshape(len(statistics), -1)
            raters = scores.raters[busy] if check in _RATER_FINDINGS else [""]
            tables.append(compare(check, values[0], values[1:], raters))
    return verdict(tables, _PASSED, _explain, ci_prob)


def _statistics(
    scores: Scores, values: np.ndarray, busy: np.ndarray, options: np.ndarray | None
) -> dict[str, np.ndarray]:
    found = {}
    sizes = np.diff(scores.item_start)
    if (sizes > 1).any():
        spread = _mean_and_spread(values, scores.item, scores.n_items)[1][sizes > 1]
        found["disagreement within items"] = np.sqrt(np.mean(spread**2))
        found["unevenness of disagreement"] = spread.std()
        if options is not None:
            _, repeats = _repeats(values, scores.item, options)
            found["exact agreement"] = (repeats @ (repeats - 1)) / (sizes @ (sizes - 1))
    if len(busy):
        mean, spread = _mean_and_spread(values, scores.rater, scores.n_raters)
        found["rater's mean"], found["rater's spread"] = mean[busy], spread[busy]
        if len(busy) > 1:
            found["differences in raters' means"] = mean[busy].std()
            found["differences in raters' spreads"] = spread[busy].std()
        if options is not None:
            most = np.zeros(scores.n_raters, dtype=np.int64)
            np.maximum.at(most, *_repeats(values, scores.rater, options))
            found["rater's favourite option"] = most[busy] / np.bincount(scores.rater)[busy]
            found["use of favourite options"] = found["rater's favourite option"].mean()
    return found


def _mean_and_spread(
    values: np.ndarray, group: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    mean = group_mean(values, group, size)
    squares = np.bincount(group, (values - mean[group]) ** 2, size)
    return mean, np.sqrt(squares / np.maximum(np.bincount(group, minlength=size) - 1, 1))


def _repeats(
    values: np.ndarray, group: np.ndarray, options: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each option that occurs in a group, return that group and how often it occurs."""
    cells = group * len(options) + np.searchsorted(options, values)
    used, counts = np.unique(cells, return_counts=True)
    return used // len(options), counts


def _explain(failed: pd.DataFrame) -> str:
    findings = []
    for check, rows in failed.groupby("check", sort=False):
        if check in _RATER_FINDINGS:
            raters = counted(len(rows), "rater")
            findings.append(f"The model misses {_RATER_FINDINGS[check]} {raters}; see the table.")
        else:
            above = (rows["observed"] > rows["expected"]).all()
            findings.append(_PANEL_FINDINGS[str(check)][int(above)])
    advice = (
        "Read the intervals and probabilities with care, and see whether the selection holds "
        "under another model."
    )
    return " ".join([*findings, advice])
