"""Random tables in every form read back the same, and damaged files raise only DataError."""

import gzip
import json
import random

import pandas as pd
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import bayescal as bc
from tests.io.test_exports import CASES, SAMPLES, loaded, read, rows

pytestmark = pytest.mark.filterwarnings("ignore::bayescal.DataWarning")

DAMAGES = 20
AWKWARD = ["007", "7", "NA", "None", "a,b", "x;y", 'say "hi"', "two\nlines", "#1", "Zoë", "it's"]
ids = st.sampled_from(AWKWARD) | st.from_regex(r"[A-Zéøß]{1,2}[-_ |]?[0-9]{1,3}q", fullmatch=True)


@st.composite
def tables(draw):
    """A long table in which every item and rater occurs, and the first two items are complete."""
    kind = draw(st.sampled_from(["label", "score"]))
    items, raters = (draw(st.lists(ids, min_size=3, max_size=6, unique=True)) for _ in range(2))
    if kind == "label":
        options = draw(st.sampled_from([["cat", "None", "sea otter", "bête"], [0, 1, 2]]))
    else:
        options = draw(st.sampled_from([[0, 1, 2, 3, 7], [-2.5, 0, 0.25, 3.5, 4]]))
    cells = [
        (item, rater, options[i] if i < 2 else draw(st.sampled_from(options)))
        for i, item in enumerate(items)
        for r, rater in enumerate(raters)
        if i < 2 or r < 2 or draw(st.booleans())
    ]
    return pd.DataFrame(draw(st.permutations(cells)), columns=["item", "rater", kind])


def titled(frame, path):
    table = frame.to_csv(index=False, lineterminator="\r\n")
    path.write_bytes(f"Round 2, final\r\nExported,today\r\n\r\n{table},,\r\n\r\n".encode())


def padded(frame, path):
    frame = frame.map(lambda cell: f" {cell} " if isinstance(cell, str) else cell)
    frame.to_csv(path, index=False)


WRITERS = {
    "plain.csv": lambda f, p: f.to_csv(p, index=False),
    "index.csv": lambda f, p: f.to_csv(p),
    "quoted.csv": lambda f, p: f.to_csv(p, index=False, quoting=1, encoding="utf-8-sig"),
    "german.csv": lambda f, p: f.to_csv(p, index=False, sep=";", decimal=",", encoding="cp1252"),
    "unicode.txt": lambda f, p: f.to_csv(p, index=False, sep="\t", encoding="utf-16"),
    "big-endian.tsv": lambda f, p: p.write_bytes(
        ("\ufeff" + f.to_csv(sep="\t")).encode("utf-16-be")
    ),
    "packed.csv.gz": lambda f, p: p.write_bytes(gzip.compress(f.to_csv(index=False).encode())),
    "titled.csv": titled,
    "padded.csv": padded,
    "book.xlsx": lambda f, p: f.to_excel(p, index=False, startrow=1, startcol=1),
    "table.parquet": lambda f, p: f.to_parquet(p),
    "lines.jsonl": lambda f, p: f.to_json(p, orient="records", lines=True),
    "records.json": lambda f, p: f.to_json(p, orient="records"),
    "columns.json": lambda f, p: f.to_json(p),
}
SHAPES = {
    "long": lambda f: f,
    "renamed": lambda f: f.rename(columns={"item": "Task ID", "rater": "WORKER"}).iloc[:, ::-1],
    "items in rows": lambda f: f.pivot(
        index="item", columns="rater", values=f.columns[2]
    ).reset_index(),
    "items in columns": lambda f: f.pivot(
        index="rater", columns="item", values=f.columns[2]
    ).reset_index(),
}


def reader_of(frame):
    return bc.read_labels if "label" in frame else bc.read_scores


def plain_rows(frame):
    return sorted(
        [i, r, f"{v:g}" if isinstance(v, float) else str(v), ""] for i, r, v in frame.to_numpy()
    )


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=12, phases=[Phase.generate])
@given(frame=tables(), shape=st.sampled_from(list(SHAPES)))
def test_a_random_table_reads_back(name, frame, shape, tmp_path):
    WRITERS[name](SHAPES[shape](frame), tmp_path / name)
    assert rows(reader_of(frame)(tmp_path / name)) == plain_rows(frame)


@settings(max_examples=20, phases=[Phase.generate])
@given(frame=tables(), shape=st.sampled_from(list(SHAPES)))
def test_a_random_frame_reads_back(frame, shape):
    shaped = SHAPES[shape](frame)
    for source in shaped, shaped.set_index(shaped.columns[0]), pl.from_pandas(shaped).lazy():
        assert rows(reader_of(frame)(source)) == plain_rows(frame)


def damaged(raw, rng):
    at, length = rng.randrange(len(raw)), rng.choice([1, 1, 5, 60])
    filling = rng.choice([b"", b'"', b"\n", b",", b"\t", b"\0", b"9e999", rng.randbytes(length)])
    return raw[:at] if rng.random() < 0.15 else raw[:at] + filling + raw[at + length :]


def refusals(attempts):
    """Count the attempts that raise DataError. Any other error fails the test."""
    count = 0
    for attempt in attempts:
        try:
            assert len(attempt().to_frame())
        except bc.DataError:
            count += 1
    return count


def damaged_reads(raw, path, reader):
    rng = random.Random(0)
    for _ in range(DAMAGES):
        path.write_bytes(damaged(damaged(raw, rng) or b" ", rng))
        yield lambda: reader(path)


@pytest.mark.parametrize("name", CASES)
def test_a_damaged_export_raises_only_data_error(name, tmp_path):
    raw = (SAMPLES / name).read_bytes()
    assert refusals(damaged_reads(raw, tmp_path / name, lambda path: read(name, path)))


@pytest.mark.parametrize("name", WRITERS)
def test_a_damaged_table_raises_only_data_error(name, tmp_path):
    frame = pd.DataFrame({"item": list("aabbcc"), "rater": list("xyxyxy"), "score": range(6)})
    WRITERS[name](frame.assign(confidence=frame.score / 2), path := tmp_path / name)
    assert refusals(damaged_reads(path.read_bytes(), path, bc.read_scores))


def slots(value):
    """Every place in a JSON value, as its container and its key."""
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from slots(value[key])


@pytest.mark.parametrize("name", [name for name in CASES if name.endswith(".json")])
def test_json_of_the_wrong_shape_raises_only_data_error(name, tmp_path):
    wrong = [None, 3, -1.5, "", "\ud800", True, [], [[]], [1, 2], {}, {"value": {}}, [{"a": 1}]]
    rng = random.Random(0)

    def attempt():
        document = loaded(name)
        for container, key in rng.sample(list(slots(document)), 12):
            container[key] = rng.choice(wrong)
        (tmp_path / name).write_text(json.dumps(document))
        return read(name, tmp_path / name)

    assert refusals([attempt] * DAMAGES)
