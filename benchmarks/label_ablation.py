"""What each term of `Cautious`, and each step of its calibration, is worth.

Each is turned off in turn, on the public sets in each FOLDER and on the simulated crowds. A set on
which a term is absent is not fitted again. The chains are short, so a change of 0.01 on one set may
be noise.
"""

import argparse
import warnings
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
from label_crowds import CROWDS
from label_measures import every_set, measure, print_table

import bayescal as bc
from bayescal.crowd import Cautious, calibration
from bayescal.crowd.structure import NONE

SHORT = {"seed": 0, "draws": 150, "tune": 100, "chains": 2}
MEASURES = ["accuracy", "log loss"]
BOUNDLESS = bc.Prior("LogNormal", mu=9, sigma=0.01)


def without(**methods):
    return type("Without", (Cautious,), methods)()


def even_rules(self, data):
    found = Cautious.structure(self, data)
    return replace(found, rule_weight=np.ones_like(found.rule_weight))


TERMS = {
    "pools": without(_pools=lambda _, d, p: (np.full(d.n_raters, NONE), np.ones(d.n_raters))),
    "rules": without(_rules=lambda _, d: np.full(d.n_raters, NONE)),
    "narrow rules' weight": without(structure=even_rules),
    "camps": without(_camp=lambda _, d, p: np.zeros(d.n_raters, bool)),
    "repeats": without(_repeats=lambda *_: False),
    "expertise": Cautious(use_expertise=False),
    "habits": Cautious(priors={"evenness": BOUNDLESS}),
    "matrices": Cautious(priors={"concentration": BOUNDLESS}),
}
STEPS = {
    "discount": ["discount"],
    "bend": ["bend"],
    "lean to the vote": ["lean"],
    "all calibration": ["discount", "bend", "lean"],
}


def differs(model, fit):
    if model.priors:
        return model.priors.keys() <= fit.posterior.draws.keys()
    if model.use_expertise is False:
        return fit.data.n_levels > 1
    ours, theirs = model.structure(fit.data), fit.structure
    names = [field.name for field in fields(ours) if field.name not in ("coords", "pool_weight")]
    return not all(np.array_equal(getattr(ours, name), getattr(theirs, name)) for name in names)


def changes(frame, truth, wanted):
    """Return what is gained, in each measure, by each term that a set has."""
    labels = bc.read_labels(frame)
    fit = Cautious().fit(labels, **SHORT)
    found = {
        name: model.fit(labels, **SHORT).proba
        for name, model in TERMS.items()
        if name in wanted and differs(model, fit)
    }
    for name in STEPS.keys() & wanted:
        stage = fit.stages["calibration"] | dict.fromkeys(STEPS[name], np.zeros(()))
        proba = calibration.calibrated(stage, fit._inputs)
        found[name] = pd.DataFrame(proba, fit.proba.index, fit.proba.columns)
    scores = pd.DataFrame({name: measure(proba, truth) for name, proba in found.items()})
    return scores.rsub(pd.Series(measure(fit.proba, truth)), axis=0).T.reindex(columns=MEASURES)


def verdict(gains, n_sets):
    """Sum up one term. For `left out`, each set has it only if it lowers the others' log loss."""
    loss, accuracy = gains["log loss"], gains["accuracy"]
    kept = loss.sum() - loss <= 0
    return {
        "sets with it": len(gains),
        **(gains.sum() / n_sets),
        "log loss, left out": (loss * kept).sum() / n_sets,
        "best": f"{accuracy.idxmax()} {accuracy.max():+.3f}",
        "worst": f"{accuracy.idxmin()} {accuracy.min():+.3f}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*", metavar="FOLDER")
    parser.add_argument("--terms", nargs="+", choices=[*TERMS, *STEPS], default=[*TERMS, *STEPS])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    real = {name: data for name, (_, *data) in every_set(options.folders).items()}
    simulated = {name: crowd(np.random.default_rng(0)) for name, crowd in CROWDS.items()}
    for title, sets in ("Public sets", real), ("Simulated crowds", simulated):
        if sets:
            gains = pd.concat({name: changes(*data, options.terms) for name, data in sets.items()})
            rows = {
                term: verdict(part.droplevel(1), len(sets)) for term, part in gains.groupby(level=1)
            }
            print(f"{title}: the mean change that each term makes, over all {len(sets)}\n")
            print_table(pd.DataFrame.from_dict(rows, orient="index").rename_axis("term"))


if __name__ == "__main__":
    main()
