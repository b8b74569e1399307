"""Five public sets of real ratings, downloaded on first use and checked against their hashes."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd
import pooch

from bayescal.core.errors import DataError
from bayescal.data import Labels, Scores
from bayescal.io import read_labels, read_scores

__all__ = ["Dataset", "available", "load"]

_HOST = "https://raw.githubusercontent.com"
_CACHE_VARIABLE = "BAYESCAL_DATA"

type _TableAndTruth = tuple[pd.DataFrame, pd.Series | None]


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A public set of ratings, with its truth and credit.

    Attributes
    ----------
    name : str
        The name that `load` takes.
    data : Labels or Scores
        The ratings, ready for `bayescal.aggregate` or `bayescal.calibrate`.
    table : pandas.DataFrame
        The same ratings, one to a row, with any further columns that the set has.
    truth : pandas.Series or None
        Each item's true class or reference score; None where the set has none.
    description, credit, licence : str
        What was rated, whom to cite, and the terms that the source states.
    """

    name: str
    data: Labels | Scores
    table: pd.DataFrame
    truth: pd.Series | None
    description: str
    credit: str
    licence: str

    def __repr__(self) -> str:
        return (
            f"{self.name}: {self.description}\n"
            f"{len(self.data):,} ratings of {self.data.n_items:,} items by "
            f"{self.data.n_raters:,} raters, {'no' if self.truth is None else 'with'} truth\n"
            f"Credit: {self.credit}\nLicence: {self.licence}"
        )


@dataclass(frozen=True)
class _Source:
    job: Literal["labels", "scores"]
    description: str
    truth: str
    credit: str
    licence: str
    folder: str  # below _HOST, pinned to a commit
    sha256: dict[str, str]  # by file name, in the order that `read` takes the files
    read: Callable[..., _TableAndTruth]
    levels: list[str] | None = None


def available() -> pd.DataFrame:
    """List the sets, without downloading anything.

    Returns
    -------
    pandas.DataFrame
        By name: job, description, truth, credit and licence.
    """
    columns = ["job", "description", "truth", "credit", "licence"]
    rows = [[getattr(source, column) for column in columns] for source in _SOURCES.values()]
    return pd.DataFrame(rows, index=pd.Index(list(_SOURCES), name="name"), columns=columns)


def load(name: str) -> Dataset:
    """Load a public set, downloading its files unless the cache holds them.

    The cache is the folder named by the environment variable ``BAYESCAL_DATA``, or else the
    user's cache folder. Every file is checked against its SHA-256 at every load.

    Parameters
    ----------
    name : {"rte", "dog", "viper", "snsf", "summeval_llm"}
        The set; `available` describes them.

    Returns
    -------
    Dataset

    Raises
    ------
    DataError
        If the name is unknown, or a file can be neither found nor downloaded intact.
    """
    if name not in _SOURCES:
        raise DataError(f"There is no data set {name!r}. The sets are: {', '.join(_SOURCES)}.")
    source = _SOURCES[name]
    table, truth = source.read(*(_fetch(name, file) for file in source.sha256))
    data: Labels | Scores
    if source.job == "labels":
        data = read_labels(table, levels=source.levels)
    else:
        data = read_scores(table)
    if truth is not None:
        truth = truth.reindex(data.items).rename("truth")
    return Dataset(name, data, table, truth, source.description, source.credit, source.licence)


def _fetch(name: str, file: str) -> Path:
    source = _SOURCES[name]
    key, url = f"{name}/{file}", f"{_HOST}/{source.folder}/{file}"
    cache = pooch.create(
        pooch.os_cache("bayescal"),
        base_url="",
        env=_CACHE_VARIABLE,
        registry={key: source.sha256[file]},
        urls={key: url},
    )
    try:
        return Path(cache.fetch(key))
    except (OSError, ValueError) as error:
        raise DataError(
            f"The cache has no intact copy of {key}, and downloading one failed: {error}\n"
            f"To work offline, save {url} as {cache.abspath / key}, or set {_CACHE_VARIABLE} "
            "to a folder that holds it."
        ) from error


def _read_crowd(labels: Path, truth: Path) -> _TableAndTruth:
    table = pd.read_csv(labels).rename(columns={"worker": "rater"})
    return table, pd.read_csv(truth, index_col="item")["truth"]


def _read_viper(observations: Path, qualifications: Path) -> _TableAndTruth:
    reads = pd.read_csv(observations).query("modalityID == 'FFDM'")
    reads = reads.drop_duplicates(["caseID", "readerID"]).reset_index(drop=True)
    readers = pd.read_csv(qualifications)
    readers.index = readers["readerID"].map("reader{:02d}".format)
    level = readers["breastImagingFellowship"].map({"No": "no fellowship", "Yes": "fellowship"})
    columns = {
        "item": reads["caseID"],
        "rater": reads["readerID"],
        "label": (reads["recall"] == 1).astype(int),
        "expertise": reads["readerID"].map(level),
    }
    return pd.DataFrame(columns), reads.groupby("caseID")["cancerStatus455"].first()


def _read_snsf(path: Path) -> _TableAndTruth:
    votes = pd.read_csv(path)
    columns = {
        "item": votes["proposal"],
        "rater": votes["section"] + "-" + votes["assessor"],  # each section has its own voter1
        "score": votes["num_grade"],
        "section": votes["section"],
        "funded": votes["Fund"] == 1,
    }
    return pd.DataFrame(columns), None


def _read_summeval(people: Path, models: Path) -> _TableAndTruth:
    def coherence(path: Path) -> pd.DataFrame:
        wide = pd.read_json(path, convert_axes=False).filter(regex="__coherence$", axis=0)
        return wide.set_axis(wide.index.str.removesuffix("__coherence").rename("item"))

    table = coherence(models).reset_index().melt("item", var_name="rater", value_name="score")
    return table, coherence(people).mean(axis=1)


_CROWDS = (
    "yuan-li/truth-inference-at-scale/621789b2d57324d3559dc973b2613d2296d73f55"
    "/data/SpectralMethodsMeetEM"
)
_CROWDS_LICENCE = "none stated for the data; the repository that holds the copy is MIT"

_SOURCES = {
    "rte": _Source(
        job="labels",
        description="Crowd workers judge whether one sentence entails another.",
        truth="the gold label",
        credit="Snow et al. 2008, by way of Zhang et al. 2014",
        licence=_CROWDS_LICENCE,
        folder=f"{_CROWDS}/rte",
        sha256={
            "label.csv": "2ad788bb36cf9206c496ffdf5e4dec466a1de420bc0c403404e9d3367024ff66",
            "truth.csv": "c30bcc6dcdfd703e6e435c24ac7e2da56d85e687be398c365d2b2656c8e7f3cb",
        },
        read=_read_crowd,
    ),
    "dog": _Source(
        job="labels",
        description="Crowd workers tell which of four breeds of dog a photograph shows.",
        truth="the gold label",
        credit="Zhou et al. 2012, by way of Zhang et al. 2014",
        licence=_CROWDS_LICENCE,
        folder=f"{_CROWDS}/dog",
        sha256={
            "label.csv": "c240c0efc442e4936b35f28424d66fb04e687c0f29b254af94c26e15a71aa820",
            "truth.csv": "b299494a7aba3cf5abcd3b0e002f6e899f3e1f1d864a26703325db355555cb76",
        },
        read=_read_crowd,
    ),
    "viper": _Source(
        job="labels",
        description="Radiologists decide from a digital mammogram whether to recall a patient.",
        truth="cancer within 455 days",
        credit="Gallas et al. 2019, Journal of Medical Imaging 6(1)",
        licence="CC0-1.0",
        folder="DIDSR/viperData/ef08d4a5cef7027bb9297d5ea54b4ede7c43e414/inst/data-raw",
        sha256={
            "viperObs.csv": "a99a0c7939f088b56c0a1cf72a7085cb18ec50d7746d3fcb0c172f8b888b38cc",
            "viperReaderQualifications.csv": (
                "20eaa9a330963f100cca200d96eb3f77d77e99e3d85192e64e36912b1b862cf8"
            ),
        },
        read=_read_viper,
        levels=["no fellowship", "fellowship"],
    ),
    "snsf": _Source(
        job="scores",
        description="Four panels of the Swiss National Science Foundation grade proposals, 1 to 6.",
        truth="none",
        credit="Heyard, Ott, Salanti and Egger 2022",
        licence="none stated",
        folder="akgoldberg/lottery/75013172ed03ef2ddebfe611abb5bf4a665b6ddd/data/SwissNSFData",
        sha256={
            "mint_sections.csv": "0d8a60a1269abdb831cc75859c76beeab4c97db045964583be7200588a57f488"
        },
        read=_read_snsf,
    ),
    "summeval_llm": _Source(
        job="scores",
        description="Six language models score the coherence of news summaries, 1 to 5.",
        truth="the mean score of three human experts",
        credit="Calderon, Reichart and Dror 2025; Fabbri et al. 2021",
        licence="none stated",
        folder="nitaytech/AltTest/18428b1f4f34ac61c4978bc180263b90111e7337/data/summeval",
        sha256={
            "human_annotations.json": (
                "2e641f502678ea8c7344ed137bca58a12525bfcf69bc068e580b236ce2b17519"
            ),
            "llm_annotations.json": (
                "a6200543db890e4691eca3620ad6f1627fc7a22fee5a0139bc9805e388fb1d90"
            ),
        },
        read=_read_summeval,
    ),
}
