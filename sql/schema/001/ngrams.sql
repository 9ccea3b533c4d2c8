-- The sources of n-gram counts. Each has its own tables: ngrams_<source>_words, and
-- ngrams_<source>_2 and up. The view ngram_counts reads them all as words.

CREATE TABLE ngram_sources (
    source VARCHAR NOT NULL,
    max_order INTEGER NOT NULL,
    complete_order INTEGER NOT NULL,
    tokens BIGINT NOT NULL,
    sentences BIGINT NOT NULL,
    types BIGINT NOT NULL,
    tokenization JSON NOT NULL
);
COMMENT ON TABLE ngram_sources IS 'One row for each source of n-gram counts.';
COMMENT ON COLUMN ngram_sources.source IS 'Its name, as in --counts.';
COMMENT ON COLUMN ngram_sources.max_order IS 'The longest n-grams that it has.';
COMMENT ON COLUMN ngram_sources.complete_order IS 'The highest order with nothing cut off, or 0.';
COMMENT ON COLUMN ngram_sources.tokens IS 'Running tokens, without the sentence markers.';
COMMENT ON COLUMN ngram_sources.sentences IS 'The count of <s>.';
COMMENT ON COLUMN ngram_sources.types IS 'Distinct tokens, without <s>, </s> and <unk>.';
COMMENT ON COLUMN ngram_sources.tokenization IS 'Its case, accents, clitics and punctuation.';
