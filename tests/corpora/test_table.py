import unicodedata

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from howsaid.corpora import raw_corpus
from howsaid.corpora.tables.loading import read_table
from howsaid.errors import UserError
from howsaid.storage import write_csv
from tests.corpora.factories import (
    SEEDED,
    get_error_message,
    load_table,
    load_test_corpus,
    write_recording,
)

HEADER = ["id", "speaker", "text", "emotion", "rating"]
CELLS = [
    ["u1", "Renée", "Well, that is good", "happy", "4.5"],
    ["u2", "Renée", "NA", "sad", "2"],
    ["u3", "Renée", 'he said "no"; twice', "happy", ""],
    ["u4", "007", "None", "sad", "1.5"],
    ["u5", "007", "שלום", "happy", "5"],
]
CLEAN = pd.DataFrame(CELLS, columns=HEADER, dtype="str")
CSV = CLEAN.to_csv(index=False)
COMMAS = CLEAN.assign(rating=CLEAN["rating"].str.replace(".", ","))
VARIANTS = {
    "clean": CSV,
    "semicolons and decimal commas": COMMAS.to_csv(index=False, sep=";"),
    "quoted decimal commas": COMMAS.to_csv(index=False),
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "declared delimiter": "sep=;\n" + CLEAN.to_csv(index=False, sep=";"),
    "byte-order mark": CSV.encode("utf-8-sig"),
    "UTF-16": CLEAN.to_csv(index=False, sep="\t").encode("utf-16"),
    "CRLF": CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "title": "Ratings, second round\n\n,,,,\n" + CSV,
    "title over semicolons": "Ratings, 2024\nBy A, B\n\n" + COMMAS.to_csv(index=False, sep=";"),
    "empty rows below": CSV + ",,,,\n\n , ,,,\n",
    "empty columns": "".join(f",{line},,\n" for line in CSV.splitlines()),
    "concatenated": CSV.replace("u4", ",".join(HEADER) + "\nu4"),
    "headers": CSV.replace("id,speaker,text", " ID ,Speaker\u00a0, TEXT"),
    "labels": CSV.replace("happy", " HAPPY ", 1).replace("sad", "Sad.", 1),
    "speakers": CSV.replace("u2,Renée", "u2, RENÉE\u200f"),
    "decomposed": unicodedata.normalize("NFD", CSV),
    "R's missing value": CSV.replace("happy,\n", "happy,NA\n"),
    "short row": CSV.replace("happy,\n", "happy\n"),
}


@pytest.mark.parametrize("content", VARIANTS.values(), ids=VARIANTS)
def test_saved_variants_equal_clean_table(tmp_path, content):
    pd.testing.assert_frame_equal(load_table(tmp_path, content).rows, CLEAN)


def save_workbook(path, sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def test_workbook_with_title_and_merged_cells_equals_clean_table(tmp_path):
    rows = [[*row[:4], float(row[4]) if row[4] else None] for row in CELLS]
    book = save_workbook(tmp_path / "a.xlsx", {"Data": [["Ratings"], [], HEADER, *rows]})
    book["Data"].merge_cells("B4:B6")
    book.save(tmp_path / "a.xlsx")
    pd.testing.assert_frame_equal(load_test_corpus(tmp_path, "table", "a.xlsx").rows, CLEAN)


def test_several_sheets_require_sheet_key(tmp_path):
    path = tmp_path / "a.xlsx"
    save_workbook(path, {"Pilot": [HEADER, CELLS[0]], "Main": [HEADER, *CELLS]})
    assert "Pilot, Main. Set `sheet`" in get_error_message(read_table, path)
    assert "Did you mean 'Main'?" in get_error_message(read_table, path, sheet="mian")
    assert len(read_table(path, sheet="main")) == len(CELLS)
    path.write_text(CSV)
    assert "cannot be read as a workbook" in get_error_message(read_table, path)


def test_legacy_code_page_requires_encoding_key(tmp_path):
    content = "speaker,text\nדנה,שלום\n".encode("cp1255")
    message = get_error_message(load_table, tmp_path, content)
    assert "line 2" in message and "`encoding`" in message
    assert load_table(tmp_path, content, encoding="cp1255").rows["speaker"][0] == "דנה"
    assert "not a known `encoding`" in get_error_message(
        load_table, tmp_path, content, encoding="base64"
    )


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234", "0,5"], ["1.234", "0.5"]),
        (["1.234,5", "-2,5e-3"], ["1234.5", "-2.5e-3"]),
        (["3,5|4", "NA"], ["3.5|4", "NA"]),
        (["3,4,4", "3,4"], ["3,4,4", "3,4"]),
    ],
)
def test_decimal_commas_become_points(tmp_path, cells, expected):
    (tmp_path / "a.tsv").write_text("id\tx\n" + "".join(f"a\t{cell}\n" for cell in cells))
    assert read_table(tmp_path / "a.tsv")["x"].tolist() == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('speaker,x\na,"1,234"\nb,2\n', "row 2: '1,234' in column 'x'"),
        ("speaker;x\na;3,5\nb;1.234\n", "row 3: '1.234' in column 'x'"),
        ("speaker;x;y\na;3,5;980\nb;2;1.250\n", "row 3: '1.250' in column 'y'"),
        ("speaker,text\na,hi\nb,well, no\nc,hi\n", "row 3: more cells"),
        ('speaker,text\na,"open\nb,hi\n', "row 2: a quotation mark is not closed"),
        ("speaker,x,x\na,1,2\n", "two columns named 'x'"),
        ("speaker,text\n", "has no rows"),
        ("id,speaker\nu1,a\nu2,a\nu1,b\n", "'u1' (row 2, row 4)"),
        ("speaker,split\na,holdout\n", "'holdout'"),
        ("speaker,text\n,hi\n,ho\n", "row 2 has no speaker"),
    ],
)
def test_invalid_table_error_names_cause(tmp_path, content, expected):
    assert expected in get_error_message(load_table, tmp_path, content)


def test_all_problems_are_reported_together(tmp_path):
    write_recording(tmp_path / "a.wav")
    content = "id,speaker,file,split,end\nu,a,a.wav,x,soon\nu,a,b.wav,test,\n"
    with pytest.raises(UserError) as caught:
        load_table(tmp_path, content)
    assert [problem.startswith("corpora.mine: ") for problem in caught.value.problems] == [True] * 4


def test_tsv_keeps_unbalanced_quotes(tmp_path):
    corpus = load_table(tmp_path, 'speaker\ttext\na\t"No," he said\nb\t"open\nc\tend\n')
    assert corpus.rows["text"].tolist() == ['"No," he said', '"open', "end"]


def test_columns_key_renames_headers(tmp_path):
    content = "Subject,Said,text,Part\na,hi,old,Dev\n"
    columns = {"speaker": "subject", "text": "Said", "split": "Part"}
    row = load_table(tmp_path, content, columns=columns).rows.drop(columns="id").iloc[0].to_dict()
    assert row == {"speaker": "a", "text": "hi", "split": "validation", "text (original)": "old"}
    assert "Did you mean 'Subject'?" in get_error_message(
        load_table, tmp_path, content, columns={"speaker": "Subjet"}
    )
    assert "{speaker: Subject}" in get_error_message(
        load_table, tmp_path, content, columns={"Subject": "speaker"}
    )


def test_rows_without_a_speaker_are_listed(tmp_path):
    corpus = load_table(tmp_path, CSV + "Total,,,,13\n")
    assert corpus.skipped.to_numpy().tolist() == [["Total", "row 7 has no speaker"]]


def test_default_ids_are_independent_of_other_rows_and_labels(tmp_path):
    few = load_table(tmp_path, "speaker,text,y\na,hi,x\na,hi,x\nb,hi,x\n").rows["id"].tolist()
    more = load_table(tmp_path, "speaker,text,y\nc,no,x\na,hi,z\na,hi,x\nb,hi,x\n").rows["id"]
    assert len(set(few)) == 3 and more[1:].tolist() == few


def test_written_table_round_trips_formulas_and_markup(tmp_path):
    texts = ["<script>", "=1+1", "$x$", "50%_", "'=2", "- no", "@a", "'tis"]
    rows = pd.DataFrame({"id": texts, "speaker": "a", "text": texts, "v": "3|4.5"}, dtype="str")
    write_csv(rows, tmp_path / "utterances.csv")
    pd.testing.assert_frame_equal(load_test_corpus(tmp_path, "table", "utterances.csv").rows, rows)


def test_wide_table_keeps_unnamed_index(tmp_path):
    features = pd.DataFrame([[0.5] * 3000] * 3, index=["a", "b", "c"]).add_prefix("f")
    features.to_csv(tmp_path / "features.csv", sep=";", decimal=",")
    table = read_table(tmp_path / "features.csv")
    assert table.iloc[:, 0].tolist() == ["a", "b", "c"]
    assert table["f2999"].tolist() == ["0.5"] * 3


def test_too_many_rows_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(raw_corpus, "MAX_ROWS", 4)
    assert "more than 4 rows" in get_error_message(load_table, tmp_path, CSV)


FRAGMENTS = [
    *",,,;\t|\"\n\n\r '=/\\é",
    "speaker",
    "file",
    "id",
    "start",
    "split",
    "1,5",
    "1.234",
    "a",
]


@SEEDED
@given(
    st.sampled_from([b"", b"speaker,text\n", b"id;speaker;file;end\n", b"\xff\xfe"]),
    st.binary() | st.lists(st.sampled_from(FRAGMENTS), max_size=40).map("".join).map(str.encode),
)
def test_arbitrary_file_gives_table_or_user_error(tmp_path_factory, header, body):
    try:
        rows = load_table(tmp_path_factory.getbasetemp(), header + body).rows
    except UserError as error:
        assert str(error).startswith("corpora.mine: ")
    else:
        assert rows["id"].is_unique and rows["speaker"].all() and rows.notna().all(axis=None)
