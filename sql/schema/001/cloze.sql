-- Cloze answers as they were typed, and the rules by which the views score them.

CREATE TABLE cloze_responses (
    token_id BIGINT NOT NULL,
    participant VARCHAR,
    response VARCHAR NOT NULL,
    n INTEGER NOT NULL,
    excluded_by VARCHAR,
    corpus VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    line INTEGER
);
COMMENT ON TABLE cloze_responses IS 'One row for each cloze answer, as it was typed.';
COMMENT ON COLUMN cloze_responses.participant IS 'Who answered. NULL if the file does not say.';
COMMENT ON COLUMN cloze_responses.response IS 'The answer, with its case, spaces and marks.';
COMMENT ON COLUMN cloze_responses.n IS 'How many people gave it.';
COMMENT ON COLUMN cloze_responses.excluded_by IS 'The checks that its participant failed, if any.';
COMMENT ON COLUMN cloze_responses.source IS 'The file that it came from.';
COMMENT ON COLUMN cloze_responses.line IS 'Its line or row in that file.';

CREATE TABLE cloze_rules (
    corpus VARCHAR NOT NULL,
    fold_accents BOOLEAN NOT NULL,
    several_words VARCHAR NOT NULL,
    min_answers INTEGER NOT NULL,
    pseudocount DOUBLE NOT NULL,
    vocabulary DOUBLE NOT NULL,
    logit_clip DOUBLE NOT NULL,
    exclude_participants VARCHAR[] NOT NULL
);
COMMENT ON TABLE cloze_rules IS 'One row for each corpus that has cloze: how it is scored.';
COMMENT ON COLUMN cloze_rules.fold_accents IS 'True if accents are ignored.';
COMMENT ON COLUMN cloze_rules.several_words IS 'Of a longer answer: first, whole or drop.';
COMMENT ON COLUMN cloze_rules.min_answers IS 'With fewer answers, a word has only cloze_n.';
COMMENT ON COLUMN cloze_rules.pseudocount IS 'k, in the smoothed probability (c + k) / (N + kV).';
COMMENT ON COLUMN cloze_rules.vocabulary IS 'V, in the smoothed probability (c + k) / (N + kV).';
COMMENT ON COLUMN cloze_rules.logit_clip IS 'a, where the logit clips to [a / N, 1 - a / N].';
COMMENT ON COLUMN cloze_rules.exclude_participants IS 'Those whose answers are not scored.';

CREATE TABLE cloze_corrections (
    corpus VARCHAR NOT NULL,
    typed VARCHAR NOT NULL,
    correction VARCHAR,
    target VARCHAR
);
COMMENT ON TABLE cloze_corrections IS 'One row for each spelling correction of cloze answers.';
COMMENT ON COLUMN cloze_corrections.typed IS 'The misspelling.';
COMMENT ON COLUMN cloze_corrections.correction IS 'What it is scored as. NULL: as no answer.';
COMMENT ON COLUMN cloze_corrections.target IS 'Only where the text has this word. NULL: anywhere.';

CREATE TABLE cloze_sources (
    corpus VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    path VARCHAR NOT NULL,
    sha256 VARCHAR NOT NULL,
    step VARCHAR NOT NULL
);
COMMENT ON TABLE cloze_sources IS 'The files whose answers are in cloze_responses.';
COMMENT ON COLUMN cloze_sources.source IS 'The file, from the folder of the store.';
COMMENT ON COLUMN cloze_sources.path IS 'Its full path when it was read.';
COMMENT ON COLUMN cloze_sources.sha256 IS 'The checksum of its bytes, decompressed.';
