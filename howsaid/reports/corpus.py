"""Writing a corpus's utterances.csv and skipped.csv."""

from howsaid.corpora.corpus import Corpus
from howsaid.features.extraction import Transcripts
from howsaid.storage import write_csv


def write_corpus(corpus: Corpus, texts: Transcripts, utterances: str, skipped: str) -> None:
    """Write the rows of `corpus` with `texts` to `utterances`, and the others to `skipped`."""
    rows = corpus.rows
    if texts.automatic:
        rows = rows.assign(
            text=texts.read_texts(rows["id"]), text_is_automatic=rows["id"].map(texts.is_automatic)
        )
    write_csv(rows, utterances)
    write_csv(corpus.skipped, skipped)
