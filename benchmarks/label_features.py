"""What items' features and a classifier add to labels, beside cleanlab's CROWDLAB.

FOLDER holds one folder per set, with labels.csv (item, rater, label), truth.csv (item, truth),
features.parquet and classifier.csv. Without a folder, this times 100,000 items of 768 features.
"""

import argparse
import resource
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from label_calibration import restaged
from label_measures import measure, print_table, public_sets, timed, vote

import bayescal as bc


def crowdlab(frame, classifier):
    from cleanlab.multiannotator import get_label_quality_multiannotator

    classes = pd.Index(sorted(frame["label"].unique()))
    coded = frame.assign(label=classes.get_indexer(frame["label"]))
    table = coded.pivot_table("label", "item", "rater", aggfunc="first")
    proba = classifier.loc[table.index, classes.map(str)].to_numpy()
    options = {"return_detailed_quality": False, "return_annotator_stats": False, "verbose": False}
    found = get_label_quality_multiannotator(table, proba, **options)["label_quality"]
    answers = classes[found["consensus_label"].to_numpy(int)]
    return pd.get_dummies(pd.Series(answers, table.index)).astype(float)


def accuracies(frame, truth, features, classifier):
    plain = bc.aggregate(frame, seed=0)

    def given(**table):
        return restaged(plain, bc.read_labels(frame, **table))

    noise = pd.DataFrame(np.random.default_rng(0).normal(size=features.shape), features.index)
    found = {
        "vote": vote(frame),
        "labels alone": plain.proba,
        "features": given(features=features).proba,
        "noise": given(features=noise).proba,
        "classifier": given(classifier=classifier).proba,
        "CROWDLAB": crowdlab(frame, classifier),
    }
    return {name: measure(proba, truth)["accuracy"] for name, proba in found.items()}


def speed(items=100_000, width=768):
    labels, truth = bc.simulate.Crowd(items, {"all": 3}, {"all": 0.8}).sample(seed=0)
    features = np.random.default_rng(0).standard_normal((items, width), np.float32)
    features[:, :20] += 0.3 * labels.classes.get_indexer(truth.labels)[:, None]
    frame, table = labels.to_frame(), pd.DataFrame(features, labels.items, copy=False)

    def fit(frame, options):
        return bc.aggregate(bc.read_labels(frame, **options), seed=0).proba

    fit(frame[:3000], {"features": table[:1000]})  # which compiles and imports
    plain, informed = (timed(fit, frame, options)[1] for options in ({}, {"features": table}))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{plain:.1f} s, and {informed:.1f} s with features: {informed / plain:.2f} times.")
    print(f"At most {peak:.2f} GB.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore")
    if folder is None:
        return speed()
    rows = {}
    for name, (frame, truth) in public_sets(folder).items():
        features = pd.read_parquet(folder / name / "features.parquet")
        features = features.set_index("item") if "item" in features else features
        classifier = pd.read_csv(folder / name / "classifier.csv", index_col="item")
        two = frame.sample(frac=1, random_state=0).groupby("item").head(2)
        for labels, part in ("two", two), ("all", frame):
            rows[labels, name] = accuracies(part, truth, features, classifier)
    table = pd.DataFrame(rows).T.rename_axis(["labels an item", "set"]).sort_index()
    print_table(table)
    return print_table(table.groupby("labels an item").mean())


if __name__ == "__main__":
    main()
