import gzip
import re
import zipfile

import numpy as np
import pandas as pd
import pytest

import bayescal as bc
from bayescal.io import read_titles
from bayescal.io.formats import files as limits
from tests.io.test_exports import SAMPLES, rows

pytestmark = pytest.mark.filterwarnings("error")

HEAD = "item,rater,score\n"
SCORES = [["a", "x", "1", ""], ["a", "y", "2.5", ""], ["b", "x", "3", ""]]
FRAME = pd.DataFrame({"item": ["a", "a", "b"], "rater": ["x", "y", "x"], "score": [1, 2.5, 3]})


@pytest.fixture
def saved(tmp_path):
    def save(content, name="ratings.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "content",
    [
        "sep=;\nitem;rater;score\na;x;1\na;y;2,5\nb;x;3\n",
        "item|rater|score\ra|x|1\ra|y|2.5\rb|x|3",
        'item, rater, score\na, x, "1: weak, but fine"\n \na, y, 2.5\nb, x, 3,\n',
        HEAD + "a,x,1\na,y,2.5\n" + HEAD + "b,x,3\nTotal,,6.5\n",
        HEAD + "-,-,(points)\na,x,1\na,y,2.5\nb,x,3\n",
        "Paper ID,Paper,Reviewer name,Reviewer email,Rating\na,A,N,x,1\na,A,N,y,2.5\nb,B,N,x,3\n",
        "id,text,user,value\na,One,x,1\na,One,y,2.5\nb,Two,x,3\n",
        "Proposal,Title,x,y,Mean score\na,One,1,2.5,1.75\nb,Two,3,,3\nAverage,,2,2.5,\n",
        "item rater score\na x 1\na y 2.5\nb x 3\nTotal 2 6.5\n",
        "# one, two, three, four, five, six, seven\n" + HEAD + "a,x,1\na,y,2.5\nb,x,3\n",
        "| item | x | y |\n|:--|---|---|\n| a | 1 | 2.5 |\n| b | 3 | |\n",
        "Timestamp,Email Address,a,b\nMonday,x,1,3\nFriday,y,2.5,\n",
        "item,x,x confidence,y,y comment\na,1,4,2.5,4 stars\nb,3,2,,\n",
        ",x,y\na,1,2.5\nb,3,\n",
        "Antrag,x,y\na,1,2.5\nb,3,\n",
        "Judge,a,b\nx,1,3\ny,2.5,\n",
        "Paper,Reviewer 1,Score 1,Reviewer 2,Score 2\na,x,1,y,2.5\nb,x,3,,\n",
        '{"rows": [{"item": "a", "x": 1, "y": 2.5}, {"item": "b", "x": [3]}]}',
    ],
)
def test_a_file_as_people_save_it(saved, content):
    assert rows(bc.read_scores(saved(content))) == SCORES


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is empty"),
        ("\n ,,\n", "it is empty"),
        (HEAD, "no rows follow the header"),
        (HEAD + "a,x,\n", "no scores to read.*1 row: no score"),
        ("item,who,score\na,x,1\n", "no column for the rater.*'item', 'who', 'score'.*--rater"),
        ("item,rater,score,rating\na,x,1,2\n", "any of 'score', 'rating'.*score="),
        ("item,rater,score,score\na,x,1,2\n", "'score'"),
        ("id,thing,rater,score\n1,a,x,1\n2,a,y,2\n", "'id' differs in every row"),
        ("1851,58,1\n1852,59,2\n1853,58,3\n", "add a header"),
        ("worker,left,right,score\nx,a,b,1\n", "pairs"),
        (HEAD + "a,x,1\nb,x,good\n", "'good' in row 3, column 'score' is not a number"),
        (HEAD + "a,x,1\nb,x,-inf\n", "row 3.*infinite"),
        (HEAD + "a,x,1\n\n ,x,2\n", "item id is blank in row 4"),
        (HEAD + "a,x,1\nb,x,2,5\n", "row 3 has more cells"),
        (HEAD + "a,x,1\n" * 60 + "b,x,2,5,5\n", "row 62 has more cells"),
        (HEAD + 'a,x,1\n"b,x,2\nc,x,3\n', "quote that opens in row 3"),
        ('item,rater,score,note\na,x,1,"hm\nb,x,2,\nc,x,3,"so so\n', "line 2 runs on to line 4"),
        ('"item,rater,score"\n"a,x,1"\n', "outside any quotes"),
        ("item,x,y\na,1,COI\nb,2,3\n", "'COI' in row 2, column 'y'"),
        ("item,x,y,z\na,1,2,COI\nb,2,3,\n", "'COI' in row 2, column 'z'"),
        ("item,x,,z\na,1,2,2\nb,2,2,3\n", "column has no name"),
        ("item,x,y,Snitt\na,1,2,1.5\nb,2,5,3.5\nc,1,1,1\n", "'Snitt' is the mean"),
        ("item,x,y,z\na,1,2,1\nb,2,5,4\nSnitt,1.5,3.5,2.5\n", "last row is the mean"),
        ("item,x,y,Wert\na,1,2,900\nb,2,5,700\nc,1,1,990\n", "'Wert' are unlike"),
        ('{"item": "a"}\n{"item": }', "not valid JSON.*line 2"),
        ("[" * 150 + "]" * 150, "nested deeper"),
        ("[" * 100_000, "nested deeper"),
        ('<?xml version="1.0"?><!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "entities"),
        ("<html><table></table></html>", "no workbook"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "workbook does not open.*password"),
        (b"PK\x03\x04cut", "damaged"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_input_gets_a_message_that_names_the_cause(saved, content, cause):
    with pytest.raises(bc.DataError, match=cause):
        bc.read_scores(saved(content))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"score": "merit"}, "no column 'merit'.*'item', 'rater', 'score'"),
        ({"item": "rater", "rater": "rater"}, "different columns"),
        ({"item": ["item", "round"]}, "no column 'round'"),
        ({"score": ["item", "score"]}, "one column"),
        ({"separator": "::"}, "one mark"),
        ({"layout": "tall"}, "one of 'long', 'wide'"),
        ({"levels": ["low", "high"]}, "no expertise was read"),
        ({"scale": {1, 2}}, "needs an order"),
        ({"scale": [1, 1]}, "different entries"),
        ({"sheet": "a"}, "no workbook"),
        ({"groups": "groups.json"}, "only to OpenReview"),
        ({"encoding": "klingon"}, "klingon"),
    ],
)
def test_a_bad_option_is_named(saved, options, cause):
    with pytest.raises(bc.DataError, match=cause):
        bc.read_scores(saved(HEAD + "a,x,1\n"), **options)


def test_something_that_is_no_file(tmp_path):
    for source, cause in (tmp_path / "a.csv", "does not exist"), (tmp_path, "folder"), (3, "int"):
        with pytest.raises(bc.DataError, match=cause):
            bc.read_labels(source)


def test_a_long_table_with_unknown_names_is_not_taken_for_a_wide_one(saved):
    frame = pd.DataFrame({"foto": np.arange(15) // 3, "kto": np.arange(15) % 3, "odp": 1})
    for source in frame, saved(frame.to_csv()), frame.set_axis(range(3), axis=1):
        with pytest.raises(bc.DataError, match="no column for the item"):
            bc.read_labels(source)


def test_a_matrix_without_ids_numbers_its_rows(saved):
    labels = bc.read_labels(saved("A0,A1\n1.0,0.0\n,\n,1.0\n"))
    assert rows(labels) == [["0", "A0", "1", ""], ["0", "A1", "0", ""], ["2", "A1", "1", ""]]
    frame = pd.DataFrame({"human": ["cat", "dog"], "robot": ["cat", "cat"]})
    assert list(bc.read_labels(frame).items) == [0, 1]
    matrix = np.array([[0, np.nan], [1, 1]])
    assert bc.read_labels(matrix, layout="items-in-columns").to_frame().to_numpy().tolist() == [
        [0, 0, 0],
        [0, 1, 1],
        [1, 1, 1],
    ]


def test_people_are_not_taken_for_columns_of_another_kind(saved):
    scores = bc.read_scores(saved("Proposal,Mark,Max,Grant\na,1,2,4\nMax,2,2,1\n"))
    assert list(scores.raters) == ["Grant", "Mark", "Max"]
    assert list(scores.items) == ["Max", "a"]


def test_an_average_among_the_raters_is_warned_of(saved):
    with pytest.warns(bc.DataWarning, match="'Mean' was read as a rater"):
        bc.read_scores(saved(HEAD + "a,x,1\na,Mean,1\n"))


def test_an_item_in_a_column_may_have_classes_of_its_own(saved):
    assert len(bc.read_labels(saved("rater,a,b\nx,cat,cow\ny,cat,hen\nz,dog,\n"))) == 5


def test_a_wide_table_says_what_it_left_out(saved):
    path = saved("item,x,y,Town,Age\na,1,2.5,Oslo,3\nb,3,,Rome,4\nc,,,Bern,\ntest,1,1,,\n")
    with pytest.warns(bc.DataWarning, match="Left out the columns 'Town'"):
        scores = bc.read_scores(path, ignore="Age,test")
    assert rows(scores) == SCORES
    assert scores.reading.unrated == ("c",)
    assert "'Age'" in repr(scores)


def test_raters_in_rows_may_state_their_expertise(saved):
    labels = bc.read_labels(saved("rater,expertise,a,b\nx,high,cat,dog\ny,low,cat,\n"))
    assert [row[3] for row in rows(labels)] == ["high", "low", "high"]


def test_the_spreadsheet_sample_counts_each_word_for_missing():
    scores = bc.read_scores(SAMPLES / "spreadsheet_wide.csv", missing="coi,n/a,-")
    assert sum(scores.reading.dropped.values()) == 4
    assert scores.reading.dropped["'COI' means no score"] == 1


def test_an_encoding_can_be_named_and_a_guess_is_reported(saved):
    path = saved((HEAD + "a,Иван,1\n").encode("cp1251"))
    assert re.search(r"Windows-1252.*'Èâàí'.*encoding=", repr(bc.read_scores(path)))
    assert list(bc.read_scores(path, encoding="windows-1251").raters) == ["Иван"]


@pytest.mark.parametrize("name", ["€5", "O’Neil", "½µİ", "מה", "田中", "ÅÄÖ", "👩\u200d🔬"])
def test_a_short_utf8_file_is_never_taken_for_another_encoding(saved, name):
    assert list(bc.read_scores(saved(f"{HEAD}a,{name},1\n")).raters) == [name]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_its_mark_must_be_named(saved, encoding):
    path = saved(FRAME.to_csv(index=False).encode(encoding))
    with pytest.raises(bc.DataError, match=r"byte-order mark.*encoding="):
        bc.read_scores(path)
    assert rows(bc.read_scores(path, encoding=encoding)) == SCORES


def test_sheets(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Read me": ["first"]}).to_excel(book, sheet_name="About")
        FRAME.to_excel(book, sheet_name="May")
    assert rows(bc.read_scores(tmp_path / "a.xlsx", decimal=",")) == SCORES
    with pd.ExcelWriter(tmp_path / "a.xlsx", mode="a") as book:
        FRAME[:1].to_excel(book, sheet_name="June")
    with pytest.raises(bc.DataError, match=r"'May', 'June'.*sheet="):
        bc.read_scores(tmp_path / "a.xlsx")
    assert rows(bc.read_scores(tmp_path / "a.xlsx", sheet="June")) == SCORES[:1]


def workbook_with_formula(path, *, result, calculated):
    """Save FRAME with its last score as a formula, and `result` as what is stored beside it."""
    FRAME.assign(score=[1, 2.5, "=1+2"]).to_excel(path, index=False)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in parts.items():
            text = re.sub(r"</f>.*?</c>", f"</f><v>{result}</v></c>", text)
            archive.writestr(name, text.replace('fullCalcOnLoad="1"', "") if calculated else text)
    return path


def test_a_calculated_formula_gives_its_result(tmp_path):
    path = workbook_with_formula(tmp_path / "a.xlsx", result=3, calculated=True)
    assert rows(bc.read_scores(path)) == SCORES


@pytest.mark.parametrize("placeholder", ["", 0])
def test_an_uncalculated_formula_is_neither_a_blank_nor_a_zero(tmp_path, placeholder):
    path = workbook_with_formula(tmp_path / "a.xlsx", result=placeholder, calculated=False)
    with pytest.raises(bc.DataError, match=r"'=1\+2' in row 4"):
        bc.read_scores(path)


def test_an_id_that_a_script_saved_as_a_formula_is_kept(tmp_path):
    FRAME.assign(item=["=1+1", "=1+1", "b"]).to_excel(tmp_path / "a.xlsx", index=False)
    with pytest.warns(bc.DataWarning, match="2 formulas with no result, from cell A2"):
        assert list(bc.read_scores(tmp_path / "a.xlsx").items) == ["=1+1", "b"]


def test_limits_on_size(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 5_000)
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 50_000)
    monkeypatch.setattr(limits, "CELLS", 1_000)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", " " * 60_000)
    FRAME.iloc[[0] * 1_000].to_parquet(tmp_path / "a.parquet", index=False)
    for path, cause in [
        (saved(HEAD + "a,x,1\n" * 1_000), "larger than the limit"),
        (saved(gzip.compress(b" " * 60_000), "a.gz"), "unpacks to more"),
        (tmp_path / "a.xlsx", "unpacks to more"),
        (tmp_path / "a.parquet", "1,000 cells"),
    ]:
        with pytest.raises(bc.DataError, match=cause):
            bc.read_scores(path)


def test_titles_from_any_two_columns(saved):
    assert read_titles(saved("nr,what\n007,Socks\n7,\n")).to_dict() == {"007": "Socks"}
    with pytest.raises(bc.DataError, match="'1' has more than one title"):
        read_titles(saved("item,title\n1,Socks\n1,Sheds\n"))


@pytest.mark.parametrize(
    "header",
    [
        "Reviewer,Score,Reviewer 2,Score 2",
        "Reviewer,Score,Reviewer.1,Score.1",
        "reviewer,score,second_reviewer,second_score",
        "1st reviewer,1st score,2nd reviewer,2nd score",
        "Reviewer A,Score A,Reviewer B,Score B",
        "Reviewer 1 e-mail,Score 1,Reviewer 2 e-mail,Score 2",
    ],
)
def test_every_group_of_columns_is_read_however_it_is_numbered(saved, header):
    frame = bc.read_scores(saved(f"paper,{header}\na,11,3,12,4\nb,12,2,13,1\n")).to_frame()
    given = [["a", "11", 3], ["a", "12", 4], ["b", "12", 2], ["b", "13", 1]]
    assert sorted(frame.to_numpy().tolist()) == given


def test_a_lead_and_an_average_are_no_third_rating(saved):
    text = "paper,Reviewer,Score,Reviewer 1,Score 1,Reviewer 2,Score 2\na,r,3.5,r,3,s,4\n"
    assert bc.read_scores(saved(text)).score.tolist() == [3, 4]


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (HEAD + "a,x,1\nrater,item,score\nx,b,2\n", "a.csv", "another order"),
        (FRAME.to_json(orient="index"), "a.json", "on its side"),
        ("paper,Reviewer,Score,Reviewer,Score\na,r,3,s,4\n", "a.csv", "2 columns are named"),
        (HEAD + "a,x,0: N/A\na,y,4: good\n", "a.csv", "seems to mean no score"),
        (HEAD + "a,x,0 (abstain)\na,y,4\n", "a.csv", "seems to mean no score"),
        (HEAD + "a,x,0 - conflict of interest\na,y,4\n", "a.csv", "seems to mean no score"),
    ],
)
def test_what_would_be_misread_is_refused(saved, content, name, cause):
    with pytest.raises(bc.DataError, match=cause):
        bc.read_scores(saved(content, name))


@pytest.mark.parametrize(
    ("content", "doubt"),
    [
        (HEAD + 'a,r,3\n",s,4\nb,r,2\n",s,5\n', "runs over several lines"),
        ("Paper,Ada,Bo,Cy\nexpertise,1,3,2\na,1,2,3\nb,2,3,4\n", "row 'expertise'"),
    ],
)
def test_what_may_be_misread_is_doubted(saved, content, doubt):
    with pytest.warns(bc.DataWarning, match=doubt):
        bc.read_scores(saved(content))
