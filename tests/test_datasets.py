import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import bayescal as bc
from bayescal import datasets

FILES = {
    "label.csv": b"item,worker,label\n0,0,1\n0,1,1\n1,0,0\n1,1,1\n",
    "truth.csv": b"item,truth\n1,0\n0,1\n",
}


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """A loopback server in place of the real host, for every test, and an empty cache."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    root = tmp_path / "served"
    (root / "toy").mkdir(parents=True)
    for name, content in FILES.items():
        (root / "toy" / name).write_bytes(content)
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=root)) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        monkeypatch.setattr(datasets, "_HOST", f"http://127.0.0.1:{http.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("BAYESCAL_DATA", str(tmp_path / "cache"))
        yield SimpleNamespace(files=root / "toy", cache=tmp_path / "cache/toy", requests=requests)
        http.shutdown()


@pytest.fixture
def toy(monkeypatch):
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in FILES.items()}
    source = replace(datasets._SOURCES["rte"], folder="toy", sha256=hashes)
    monkeypatch.setitem(datasets._SOURCES, "toy", source)
    return "toy"


@pytest.fixture
def upstream(shared, monkeypatch, server):
    monkeypatch.setenv("BAYESCAL_DATA", str(shared / "data/upstream"))
    yield shared / "data"
    assert server.requests == []


def test_a_set_is_downloaded_once(server, toy):
    bc.datasets.load(toy)
    dataset = bc.datasets.load(toy)
    assert server.requests == ["/toy/label.csv", "/toy/truth.csv"]
    assert dataset.data.to_frame()["label"].tolist() == [1, 1, 0, 1]
    assert list(dataset.truth.items()) == [(0, 1), (1, 0)]
    assert "Snow" in repr(dataset)


def test_a_download_that_differs_is_refused_and_not_kept(server, toy):
    (server.files / "label.csv").write_bytes(FILES["label.csv"] + b"2,0,1\n")
    with pytest.raises(bc.DataError, match=r"toy/label\.csv.*SHA256"):
        bc.datasets.load(toy)
    assert list(server.cache.iterdir()) == []


def test_a_damaged_copy_is_replaced(server, toy):
    bc.datasets.load(toy)
    (server.cache / "truth.csv").write_text("item,truth\n0,0\n1,1\n")
    assert bc.datasets.load(toy).truth.tolist() == [1, 0]


def test_a_failed_download_says_how_to_work_offline(server, toy):
    (server.files / "truth.csv").unlink()
    with pytest.raises(bc.DataError, match=r"(?s)404.*BAYESCAL_DATA"):
        bc.datasets.load(toy)


def test_an_unknown_name_lists_the_sets(server):
    names = bc.datasets.available().index
    with pytest.raises(bc.DataError, match=", ".join(names)):
        bc.datasets.load("cat")
    assert len(names) == 5
    assert server.requests == []


def test_addresses_and_hashes_are_the_published_ones(upstream):
    listed = pd.read_csv(upstream / "upstream/files.csv")
    ours = {
        (f"{name}/{file}", f"https://raw.githubusercontent.com/{source.folder}/{file}", sha256)
        for name, source in datasets._SOURCES.items()
        for file, sha256 in source.sha256.items()
    }
    assert ours == set(listed[["file", "url", "sha256"]].itertuples(index=False, name=None))


@pytest.mark.parametrize("name", bc.datasets.available().index)
def test_each_set_matches_its_independent_conversion(upstream, name):
    dataset = bc.datasets.load(name)
    job = bc.datasets.available().loc[name, "job"]
    value = job.removesuffix("s")
    ours, theirs = dataset.data.to_frame(), pd.read_csv(upstream / job / name / f"{job}.csv")

    def profile(frame, key):  # the two name their items and raters differently
        return sorted(frame.groupby(key)[value].agg(lambda values: tuple(sorted(values))))

    assert profile(ours, "item") == profile(theirs, "item")
    assert profile(ours, "rater") == profile(theirs, "rater")
    if name == "snsf":
        assert dataset.truth is None
        return
    truth = pd.read_csv(upstream / job / name / "truth.csv", index_col="item")["truth"]
    agreement = np.corrcoef(ours[value], ours["item"].map(dataset.truth))[0, 1]
    expected = np.corrcoef(theirs[value], theirs["item"].map(truth))[0, 1]
    assert agreement == pytest.approx(expected, abs=1e-4)  # their truth has four decimals
    if name == "viper":
        assert list(dataset.data.levels) == ["no fellowship", "fellowship"]
        assert (ours["expertise"] == "fellowship").sum() == (theirs["fellowship"] == "Yes").sum()
