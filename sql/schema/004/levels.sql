-- Every column has a level: the word, region, text, item, trial or reader that it describes.

ALTER TABLE reading_columns ADD COLUMN level VARCHAR;
COMMENT ON COLUMN reading_columns.level IS 'What has one value of it, such as a trial or a reader.';

ALTER TABLE exclusions ADD COLUMN blanks VARCHAR;
COMMENT ON COLUMN exclusions.blanks IS 'The one measure that the rule takes out. NULL if it takes out whole rows.';
ALTER TABLE exclusions ADD COLUMN on_regions BOOLEAN;
COMMENT ON COLUMN exclusions.on_regions IS 'Whether it also tests each region''s own measures, from fixations.';

-- Earlier rules took out whole rows, so the files that brought any are read again.
UPDATE steps SET fingerprint = ''
WHERE name IN (SELECT step FROM reading_sources) AND contains(settings::VARCHAR, '"exclude":');

CREATE TABLE blanked_values (
    corpus VARCHAR NOT NULL,
    token_id BIGINT NOT NULL,
    reader VARCHAR,
    trial VARCHAR,
    measure VARCHAR NOT NULL,
    rule VARCHAR NOT NULL
);
COMMENT ON TABLE blanked_values IS 'The durations that a rule takes out of rows that otherwise stay.';
COMMENT ON COLUMN blanked_values.rule IS 'The first rule in exclusions that is true of it.';

CREATE TABLE region_exclusions (
    corpus VARCHAR NOT NULL,
    reader VARCHAR,
    trial VARCHAR,
    text_id VARCHAR NOT NULL,
    region VARCHAR NOT NULL,
    measure VARCHAR,
    rule VARCHAR NOT NULL
);
COMMENT ON TABLE region_exclusions IS 'What the rules take out of regions, if any rule tests their own measures.';
COMMENT ON COLUMN region_exclusions.measure IS 'The one measure that is taken out. NULL for the whole region.';
COMMENT ON COLUMN region_exclusions.rule IS 'The first rule in exclusions that takes it out.';

CREATE TABLE covariate_sources (
    corpus VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    path VARCHAR NOT NULL,
    sha256 VARCHAR NOT NULL,
    step VARCHAR NOT NULL
);
COMMENT ON TABLE covariate_sources IS 'The files of covariates, such as a table of participants.';

CREATE TABLE covariate_columns (
    corpus VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    name VARCHAR NOT NULL,
    joined_by VARCHAR[] NOT NULL,
    kind VARCHAR NOT NULL
);
COMMENT ON TABLE covariate_columns IS 'The columns of each file of covariates.';
COMMENT ON COLUMN covariate_columns.joined_by IS 'The columns that say whose each value is, such as reader.';
COMMENT ON COLUMN covariate_columns.kind IS 'number, truth, text, or list: true of the keys that are listed.';

CREATE TABLE covariate_values (
    corpus VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    key VARCHAR[] NOT NULL,
    value VARCHAR
);
COMMENT ON TABLE covariate_values IS 'One row for each cell of a file of covariates.';
COMMENT ON COLUMN covariate_values.key IS 'The values of its joined_by.';

CREATE TABLE defined_columns (
    corpus VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    name VARCHAR NOT NULL,
    expression VARCHAR,
    levels VARCHAR[] NOT NULL,
    contrast VARCHAR[] NOT NULL,
    step VARCHAR NOT NULL
);
COMMENT ON TABLE defined_columns IS 'The columns of define --as, and how factors are coded.';
COMMENT ON COLUMN defined_columns.expression IS 'In SQL. NULL if this only codes another column.';
COMMENT ON COLUMN defined_columns.levels IS 'In order. Empty for the usual order.';
COMMENT ON COLUMN defined_columns.contrast IS 'A name such as sum, or the weights of each column.';

ALTER TABLE fixation_trials ADD COLUMN page VARCHAR;
COMMENT ON COLUMN fixation_trials.page IS 'Which screen of its trial this is, if the file says.';
