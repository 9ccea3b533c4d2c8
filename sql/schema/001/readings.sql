-- Each corpus's readings are one wide table in the schema `observed`.

CREATE SCHEMA observed;

CREATE TABLE reading_columns (
    corpus VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    name VARCHAR NOT NULL,
    role VARCHAR NOT NULL,
    unit VARCHAR,
    description VARCHAR NOT NULL
);
COMMENT ON TABLE reading_columns IS 'The columns that each corpus adds to readings.';
COMMENT ON COLUMN reading_columns.name IS 'In readings it starts with source_ if a feature has it too.';
COMMENT ON COLUMN reading_columns.role IS 'measure, or covariate for any other column that was kept.';

CREATE TABLE reading_sources (
    corpus VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    path VARCHAR NOT NULL,
    sha256 VARCHAR NOT NULL,
    step VARCHAR NOT NULL
);
COMMENT ON TABLE reading_sources IS 'The files whose rows are in readings.';
COMMENT ON COLUMN reading_sources.source IS 'The file, from the folder of the store.';
COMMENT ON COLUMN reading_sources.path IS 'Its full path when it was read.';
COMMENT ON COLUMN reading_sources.sha256 IS 'The checksum of its bytes, decompressed.';

CREATE TABLE text_sources (
    corpus VARCHAR NOT NULL,
    text_id VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    path VARCHAR NOT NULL,
    from_readings BOOLEAN NOT NULL,
    step VARCHAR NOT NULL
);
COMMENT ON TABLE text_sources IS 'The file that each text came from.';
COMMENT ON COLUMN text_sources.source IS 'The file, from the folder of the store.';
COMMENT ON COLUMN text_sources.path IS 'Its full path when it was read.';
COMMENT ON COLUMN text_sources.from_readings IS 'True if it was built from the words of readings.';

CREATE TABLE token_keys (
    token_id BIGINT NOT NULL,
    own_sentence VARCHAR,
    own_number BIGINT,
    own_key VARCHAR
);
COMMENT ON TABLE token_keys IS 'How a table of words pointed to each word; later files may do the same.';
COMMENT ON COLUMN token_keys.own_sentence IS 'Its label for the sentence.';
COMMENT ON COLUMN token_keys.own_number IS 'Its number for the word, or for the region that holds it.';
COMMENT ON COLUMN token_keys.own_key IS 'Its word_key.';

CREATE TABLE source_columns (
    corpus VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    header VARCHAR NOT NULL,
    name VARCHAR NOT NULL
);
COMMENT ON TABLE source_columns IS 'The key columns and words of the file that a corpus came from.';
COMMENT ON COLUMN source_columns.header IS 'The header in the file.';
COMMENT ON COLUMN source_columns.name IS 'The column of tokens that holds its cells.';

CREATE TABLE alignments (
    corpus VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    line BIGINT NOT NULL,
    text_id VARCHAR,
    token_id BIGINT,
    claimed VARCHAR,
    word VARCHAR,
    outcome VARCHAR NOT NULL,
    n_rows BIGINT NOT NULL
);
COMMENT ON TABLE alignments IS 'The rows of each file that were not letter for letter their word.';
COMMENT ON COLUMN alignments.source IS 'The file.';
COMMENT ON COLUMN alignments.line IS 'The first line with this outcome on this word.';
COMMENT ON COLUMN alignments.claimed IS 'The word in the file. NULL if the file has no row for it.';
COMMENT ON COLUMN alignments.outcome IS 'The difference, or moved, merged, spans, left out or no row.';
COMMENT ON COLUMN alignments.n_rows IS 'How many rows this holds for.';

CREATE TABLE exclusions (
    corpus VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    rule VARCHAR NOT NULL,
    sources VARCHAR[],
    n_rows BIGINT NOT NULL
);
COMMENT ON TABLE exclusions IS 'The rules that keep rows out of readings. all_readings has the rows.';
COMMENT ON COLUMN exclusions.position IS 'The order of the rules.';
COMMENT ON COLUMN exclusions.rule IS 'A SQL condition that is true of the rows to leave out.';
COMMENT ON COLUMN exclusions.sources IS 'The files that it was given with. NULL: the whole corpus.';
COMMENT ON COLUMN exclusions.n_rows IS 'The rows that it excludes and no earlier rule did.';
