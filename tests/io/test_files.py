"""Several files, standard input, workbooks, headers of two rows and limits."""

import csv
import gzip
import io
import json
import tracemalloc
import zipfile

import openpyxl
import pandas as pd
import pytest

import bayescal as bc
from bayescal.io.formats import files as limits
from tests.io.test_exports import SAMPLES, rows

pytestmark = pytest.mark.filterwarnings("error")

LONG = "item,rater,score\na,x,1\na,y,2.5\nb,x,3\n"
SCORES = [["a", "x", "1", ""], ["a", "y", "2.5", ""], ["b", "x", "3", ""]]
EACH = {"x.csv": "item,score\na,1\nb,3\n", "y.csv": "Score;Item\n2,5;a\n"}


def written(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return [folder / name for name in files]


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return path


@pytest.mark.parametrize(
    "files",
    [
        EACH,
        {"x/scores.csv": EACH["x.csv"], "y/scores.csv": EACH["y.csv"]},
        {"x.csv": EACH["x.csv"], "y.jsonl": '{"item": "a", "score": 2.5}'},
        {"1.csv": "item,rater,score\na,x,1\na,y,2.5\n", "2.csv": "rater,item,score\nx,b,3\n"},
        {"a.csv": "rater,score\nx,1\ny,2.5\n", "b.csv": "rater,score\nx,3\n"},
        {"1.csv": "item,x,y\na,1,2.5\n", "2.csv": "item,x,y\nb,3,\n"},
        {"1.csv": "item,x\na,1\nb,3\n", "2.csv": "item,y\na,2.5\nb,\n"},
        {"all.csv": LONG},
    ],
    ids=" ".join,
)
def test_a_list_a_folder_and_a_zip_read_alike(tmp_path, files):
    paths = written(tmp_path / "in", files)
    clutter = {"README.txt": "Hello", ".DS_Store": "x", "__MACOSX/._x.csv": "x", "a.png": "x"}
    written(tmp_path / "in", clutter)
    for source in paths, tmp_path / "in", zipped(tmp_path / "in.zip", files | clutter):
        assert rows(bc.read_scores(source)) == SCORES


def test_raters_files_with_an_unusual_name_for_the_answer_are_not_read_as_wide(tmp_path):
    text = "id,tone,topic\n1,a,a\n2,b,a\n3,a,b\n"
    paths = written(tmp_path, {"x.csv": text, "y.csv": text})
    with pytest.raises(bc.DataError, match="no column for the label"):
        bc.read_labels(paths)
    assert list(bc.read_labels(paths, label="tone").raters) == ["x", "y"]


def test_the_one_column_in_which_raters_files_differ_is_the_answer(tmp_path):
    text = "id,topic,tone\n1,a,{}\n2,a,sad\n3,b,glad\n"
    labels = bc.read_labels(
        written(tmp_path, {f"{x}.csv": text.format(x) for x in ("sad", "glad")})
    )
    assert (list(labels.classes), labels.n_raters, len(labels)) == (["glad", "sad"], 2, 6)


def test_files_that_map_items_to_answers_are_raters_with_a_doubt(tmp_path):
    paths = written(
        tmp_path, {f"{n}.json": '{"p": "a", "q": "b", "r": "a", "s": "b"}' for n in "xy"}
    )
    with pytest.warns(bc.DataWarning, match="Each file was read as one rater"):
        assert list(bc.read_labels(paths).raters) == ["x", "y"]
    assert list(bc.read_labels(paths, item="file", layout="items-in-rows").items) == ["x", "y"]


def test_the_file_can_be_named_as_the_rater(tmp_path):
    paths = written(tmp_path, {"p.csv": LONG, "q.csv": LONG})
    with pytest.warns(bc.DataWarning, match="differ in 'source file'"):
        bc.read_scores(paths)
    assert list(bc.read_scores(paths, rater="file,rater").raters) == ["p|x", "p|y", "q|x", "q|y"]


def test_trouble_in_one_of_several_files_names_it(tmp_path):
    with pytest.raises(bc.DataError, match="'good' in row 2 of 'z'"):
        bc.read_scores(written(tmp_path, EACH | {"z.csv": "item,score\na,good\n"}))
    with pytest.warns(bc.DataWarning, match="files 'z' have nothing in 'score'"):
        bc.read_scores(written(tmp_path, EACH | {"z.csv": "item,mark\na,1\n"}))
    with pytest.raises(bc.DataError, match=r"z\.csv: it is empty"):
        bc.read_scores(zipped(tmp_path / "a.zip", EACH | {"z.csv": ""}))
    with pytest.raises(bc.DataError, match="given twice"):
        bc.read_scores([tmp_path / "x.csv"] * 2)


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(LONG.encode()))))
    assert rows(bc.read_scores("-")) == SCORES


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_long_quoted_cells_neither_mislead_nor_change_the_process(tmp_path, separator):
    code = 'f(a, b); g("c|d");\t\n' * 9_000
    frame = pd.read_csv(io.StringIO(LONG)).assign(text=code).iloc[:, ::-1]
    frame.to_csv(tmp_path / "a.csv", sep=separator, index=False)
    assert len(code) > (limit := csv.field_size_limit())
    assert rows(bc.read_scores(tmp_path / "a.csv")) == SCORES
    assert csv.field_size_limit() == limit


def test_a_separator_can_be_named(tmp_path):
    (path,) = written(tmp_path, {"a.txt": LONG.replace(",", "~")})
    with pytest.raises(bc.DataError, match="separator="):
        bc.read_scores(path)
    assert rows(bc.read_scores(path, separator="~")) == SCORES


def test_padding_with_nuls_is_no_part_of_a_cell(tmp_path):
    padded = LONG.replace("a,x", "a\0,x\0\0") + "b,y,\n" * 200
    assert rows(bc.read_scores(written(tmp_path, {"a.csv": padded}))) == SCORES


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_small_file_takes_little_memory(tmp_path):
    (path,) = written(tmp_path, {"a.csv": LONG})
    bc.read_scores(path)
    assert peak_bytes(lambda: bc.read_scores(path)) < 2**23


def test_too_many_cells_are_refused_before_they_are_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CELLS", 1_000_000)
    text = b"1,2,3,4\n" * 2**22
    (tmp_path / "a.gz").write_bytes(gzip.compress(text, 1))

    def refuse():
        for path in paths:
            with pytest.raises(bc.DataError, match="limit of 1,000,000 cells"):
                bc.read_scores(path)

    paths = tmp_path / "a.gz", zipped(tmp_path / "a.zip", {"a.csv": text})
    assert peak_bytes(refuse) < len(text) / 3


def test_a_lack_of_memory_is_not_called_damage(tmp_path, monkeypatch):
    def exhausted(*_, **__):
        raise MemoryError

    monkeypatch.setattr(pd, "read_csv", exhausted)
    with pytest.raises(bc.DataError, match="not enough memory"):
        bc.read_scores(written(tmp_path, {"a.csv": LONG}))


def workbook(path, cells, merged=()):
    book = openpyxl.Workbook()
    for row in cells:
        book.active.append(row)
    for span in merged:
        book.active.merge_cells(span)
    book.save(path)
    return path


def test_a_header_of_two_rows_is_read_where_its_names_differ(tmp_path):
    wide = [["Paper", "Reviewers", None], [None, "x", "y"], ["a", 1, 2.5], ["b", 3, None]]
    path = workbook(tmp_path / "a.xlsx", wide, ["A1:A2", "B1:C1"])
    assert rows(bc.read_scores(path)) == SCORES
    long = "Item,Rater,Verdict,\n,,Score,Why\na,x,1,\na,y,2.5,\nb,x,3,\n"
    assert rows(bc.read_scores(written(tmp_path, {"a.csv": long}))) == SCORES


@pytest.mark.parametrize("corner", [("Paper", None), (None, "Paper"), (None, None)])
@pytest.mark.parametrize("below", [["Score", "Confidence"], ["Novelty", "Rigour"]])
def test_a_header_of_two_rows_is_refused_where_they_repeat(tmp_path, corner, below):
    cells = [[corner[0], "Ada", None, "Bo", None], [corner[1], *below * 2], ["a", 1, 2, 3, 4]]
    with pytest.raises(bc.DataError, match=f"header takes two rows.*'Ada' above '{below[0]}'"):
        bc.read_scores(workbook(tmp_path / "a.xlsx", cells, ["B1:C1", "D1:E1"]))


def test_a_failed_formula_is_not_a_blank(tmp_path):
    cells = [["item", "rater", "score"], ["a", "x", 1], ["a", "y", "#DIV/0!"]]
    with pytest.raises(bc.DataError, match="'#DIV/0!' in row 3"):
        bc.read_scores(workbook(tmp_path / "a.xlsx", cells))


def rewritten(path, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    assert any(old in text for text in parts.values())
    return zipped(path, {name: text.replace(old, new) for name, text in parts.items()})


@pytest.mark.parametrize("cell", ['<c s="0" r="C3">', "<c r='C3' >", "<c>"])
def test_a_formula_with_no_result_is_refused_however_its_xml_is_written(tmp_path, cell):
    cells = [["item", "rater", "label"], ["a", "x", 1], ["a", "y", "=1+2"]]
    with pytest.raises(bc.DataError, match=r"'=1\+2' in row 3"):
        bc.read_labels(rewritten(workbook(tmp_path / "a.xlsx", cells), '<c r="C3">', cell))


def test_text_that_looks_like_xml_is_unchanged(tmp_path):
    path = workbook(tmp_path / "a.xlsx", [["item", "rater", "score"], ['x t="e"', "y", 1]])
    assert list(bc.read_scores(path).items) == ['x t="e"']


def test_a_sheet_with_a_far_cell_is_refused_before_it_is_read(tmp_path):
    far = '<t:table-row t:number-rows-repeated="900000"/><t:table-row><t:table-cell '
    far += 't:number-columns-repeated="90"/><t:table-cell o:value-type="string"/></t:table-row>'
    ods = zipped(tmp_path / "a.ods", {"content.xml": f'<t:table t:name="May">{far}</t:table>'})
    for path in ods, SAMPLES.parent / "cases" / "far_cell.xlsx":
        with pytest.raises(bc.DataError, match=r"reaches to row .* limit of 2,000,000 cells"):
            bc.read_labels(path)


def test_a_binary_xls_workbook():
    assert rows(bc.read_scores(SAMPLES / "binary.xls")) == SCORES


def test_an_ods_workbook(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    lines = ("".join(map(cell.format, line.split(","))) for line in LONG.split())
    body = "".join(f"<table:table-row>{line}</table:table-row>" for line in lines)
    parts = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": f'<office:spreadsheet><table:table table:name="May">{body}</table:table>'
        "</office:spreadsheet>",
    }
    assert rows(bc.read_scores(zipped(tmp_path / "a.ods", parts), sheet="may")) == SCORES


def test_pages_of_json_are_joined_and_a_lone_page_is_doubted(tmp_path):
    records = pd.read_csv(io.StringIO(LONG)).to_dict("records")
    pages = [{"results": part, "count": 3} for part in (records[:2], records[2:], [])]
    paths = written(tmp_path, {f"{n}.json": json.dumps(page) for n, page in enumerate(pages[:2])})
    for source in pages, paths:
        assert rows(bc.read_scores(source)) == SCORES
    with pytest.warns(bc.DataWarning, match="count of 3, but holds 2"):
        bc.read_scores(paths[0])
