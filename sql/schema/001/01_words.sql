-- Corpora and their words. There are no foreign keys, as they get in the way of replacing
-- rows in one transaction; `featurestore check` does their job.

CREATE TABLE corpora (
    corpus VARCHAR NOT NULL,
    language VARCHAR NOT NULL DEFAULT 'en',
    counts VARCHAR,
    title VARCHAR,
    licence VARCHAR,
    shareable BOOLEAN,
    citation VARCHAR,
    bibtex VARCHAR,
    simulated BOOLEAN NOT NULL DEFAULT false
);
COMMENT ON TABLE corpora IS 'One row for each corpus.';
COMMENT ON COLUMN corpora.language IS 'Its language code, such as en or es.';
COMMENT ON COLUMN corpora.counts IS 'The n-gram source of its frequencies. NULL: wordfreq.';
COMMENT ON COLUMN corpora.title IS 'What it is, in a line.';
COMMENT ON COLUMN corpora.licence IS 'The terms of its publishers.';
COMMENT ON COLUMN corpora.shareable IS 'Whether the licence allows passing it on. NULL: unknown.';
COMMENT ON COLUMN corpora.citation IS 'Whom to credit.';
COMMENT ON COLUMN corpora.bibtex IS 'The same, as BibTeX.';
COMMENT ON COLUMN corpora.simulated IS 'True if its readers and answers are not real.';

-- Ingesting adds a column source_<key> for each key of a source file, as text.
CREATE TABLE tokens (
    token_id BIGINT NOT NULL,
    corpus VARCHAR NOT NULL,
    text_id VARCHAR NOT NULL,
    sentence_no INTEGER NOT NULL,
    word_no INTEGER NOT NULL,
    word VARCHAR NOT NULL,
    split VARCHAR,
    line_no INTEGER,
    language VARCHAR
);
COMMENT ON TABLE tokens IS 'One row for each word as the reader saw it.';
COMMENT ON COLUMN tokens.token_id IS 'The key of the word in this store.';
COMMENT ON COLUMN tokens.corpus IS 'The name of the corpus.';
COMMENT ON COLUMN tokens.text_id IS 'The text, as the corpus names it.';
COMMENT ON COLUMN tokens.sentence_no IS 'The sentence, from 1 within the text.';
COMMENT ON COLUMN tokens.word_no IS 'The word, from 1 within the text.';
COMMENT ON COLUMN tokens.word IS 'The characters between white space, punctuation attached.';
COMMENT ON COLUMN tokens.split IS 'The published split, if the corpus has one.';
COMMENT ON COLUMN tokens.line_no IS 'The display line, from 1 within the text, where it is known.';
COMMENT ON COLUMN tokens.language IS 'The language, where a corpus has several. Else NULL.';

CREATE TABLE texts (
    corpus VARCHAR NOT NULL,
    text_id VARCHAR NOT NULL,
    words INTEGER NOT NULL,
    digest VARCHAR NOT NULL
);
COMMENT ON TABLE texts IS 'One row for each text, kept in step with tokens.';
COMMENT ON COLUMN texts.words IS 'How many words it has.';
COMMENT ON COLUMN texts.digest IS 'Changes when a word or a sentence boundary changes.';

CREATE TABLE token_counts (
    token_id BIGINT NOT NULL,
    zipf DOUBLE,
    per_million DOUBLE,
    bigram_before DOUBLE,
    bigram_after DOUBLE
);
COMMENT ON TABLE token_counts IS 'The counts of each word, so that features need no n-gram source.';
COMMENT ON COLUMN token_counts.zipf IS 'Its Zipf frequency in wordfreq.';
COMMENT ON COLUMN token_counts.per_million IS 'Its rate in the source of the corpus.';
COMMENT ON COLUMN token_counts.bigram_before IS 'The count of the previous word and this one.';
COMMENT ON COLUMN token_counts.bigram_after IS 'The count of this word and the next one.';
