import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from howsaid.config.corpus import CorpusSettings
from howsaid.corpora.readers.iemocap import read_iemocap
from howsaid.errors import UserError
from tests.corpora.factories import SEEDED, get_error_message, load_test_corpus
from tests.iemocap_tree import write_tree


def test_reader_handles_irregularities_of_release(tmp_path):
    expected = write_tree(tmp_path)
    corpus = load_test_corpus(tmp_path, "iemocap")
    rows = corpus.rows.set_index("id").sort_index()
    columns = expected.columns.drop("partner")
    pd.testing.assert_frame_equal(rows[columns], expected[columns])
    pairs = rows.groupby("session")["speaker"].agg(set)
    assert all(pairs[row.session] == {row.speaker, row.partner} for row in expected.itertuples())
    assert set(corpus.clips) == set(expected.index) and corpus.skipped.empty
    assert corpus.notes[0] == "Found 120 turns in 10 dialogs."
    assert (expected["text"] == "").any() and any("outside 1-5" in note for note in corpus.notes)


def test_reader_reports_corrupt_and_missing_files(tmp_path):
    assert "Session1 to Session5" in get_error_message(load_test_corpus, tmp_path, "iemocap")
    write_tree(tmp_path, turns=20)
    dialog = tmp_path / "Session1" / "dialog"
    with (dialog / "transcriptions" / "Ses01F_impro01.txt").open("a") as transcript:
        transcript.write("\nSes01F_impro01_M077 [001.0-002.0]: Never rated.\n")
    assert load_test_corpus(tmp_path, "iemocap").skipped["id"].tolist() == ["Ses01F_impro01_M077"]
    (dialog / "EmoEvaluation" / "Ses01F_impro01.txt").write_text("\n[1.0 - 2.0]\tSes01\n")
    (tmp_path / "Session2/sentences/wav/Ses02M_impro01/Ses02M_impro01_F000.wav").unlink()
    message = get_error_message(load_test_corpus, tmp_path, "iemocap")
    assert "Ses01F_impro01.txt, line 2" in message and "Ses02M_impro01_F000.wav" in message


TURN_HEADER = "[1.0 - 2.0]\tSes01F_impro01_M000\thap\t[1, 2, 3]\n"
VALUES = st.sampled_from(["", "3", "0", "2.5", "1e999", "x", "1|9", ";"])
LINES = (
    st.just(TURN_HEADER)
    | st.builds("A-E3:\tval {}; act {}; dom  {};\t()\n".format, VALUES, VALUES, VALUES)
    | st.text(max_size=6)
)


@SEEDED
@given(
    st.sampled_from(["", TURN_HEADER]),
    st.lists(LINES, max_size=5).map("".join),
    st.binary(max_size=3),
)
def test_arbitrary_labels_give_table_or_user_error(
    tmp_path_factory, header, labels, trailing_bytes
):
    root = tmp_path_factory.getbasetemp() / "iemocap"
    path = root / "Session1/dialog/EmoEvaluation/Ses01F_impro01.txt"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((header + labels).encode() + trailing_bytes)
    try:
        rows = read_iemocap(CorpusSettings(format="iemocap", path=root)).rows
    except UserError as error:
        assert str(path) in str(error)
    else:
        assert set(rows["speaker"]) == {"Ses01M"}
        assert all(1 <= float(v) <= 5 for cell in rows["valence"] if cell for v in cell.split("|"))
