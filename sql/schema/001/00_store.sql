-- The file's version, and the record of how everything in it was made.

CREATE TABLE store_info (format_version INTEGER NOT NULL);
INSERT INTO store_info VALUES (0);
COMMENT ON TABLE store_info IS 'One row, about the file itself.';
COMMENT ON COLUMN store_info.format_version IS 'The last migration that was applied.';

CREATE TABLE steps (
    step_no INTEGER NOT NULL,
    name VARCHAR NOT NULL,
    command VARCHAR NOT NULL,
    corpus VARCHAR,
    fingerprint VARCHAR NOT NULL,
    inputs JSON NOT NULL,
    settings JSON NOT NULL,
    versions JSON NOT NULL,
    results JSON NOT NULL,
    finished_at TIMESTAMP NOT NULL
);
COMMENT ON TABLE steps IS 'One row for each build step whose output is in the store.';
COMMENT ON COLUMN steps.step_no IS 'The order in which the steps ran.';
COMMENT ON COLUMN steps.name IS 'Unique in the store.';
COMMENT ON COLUMN steps.command IS 'The command that runs it.';
COMMENT ON COLUMN steps.fingerprint IS 'Digest of the inputs, settings and versions.';
COMMENT ON COLUMN steps.inputs IS 'Files with their checksums, and resources with their digests.';
COMMENT ON COLUMN steps.settings IS 'The options that it ran with.';
COMMENT ON COLUMN steps.versions IS 'The versions of the packages that it ran with.';
COMMENT ON COLUMN steps.results IS 'What it found or counted.';
COMMENT ON COLUMN steps.finished_at IS 'When it was stored, in UTC.';

CREATE TABLE resources (name VARCHAR NOT NULL, digest VARCHAR NOT NULL);
COMMENT ON TABLE resources IS 'The parts of the store that steps depend on.';
COMMENT ON COLUMN resources.name IS 'Such as tokens:ucl or counts:web1t.';
COMMENT ON COLUMN resources.digest IS 'Changes when the part changes.';

CREATE TABLE runs (
    name VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    corpus VARCHAR,
    settings JSON NOT NULL,
    results JSON NOT NULL,
    inputs JSON NOT NULL,
    versions JSON NOT NULL,
    finished_at TIMESTAMP NOT NULL
);
COMMENT ON TABLE runs IS 'One row for each training, ablation, comparison or sweep.';
COMMENT ON COLUMN runs.name IS 'Unique in the store.';
COMMENT ON COLUMN runs.kind IS 'train, ablation, compare, agreement or sweep.';
COMMENT ON COLUMN runs.settings IS 'The options that it ran with.';
COMMENT ON COLUMN runs.results IS 'Its scores or estimates.';
COMMENT ON COLUMN runs.inputs IS 'Checksums and definitions of what it read.';
COMMENT ON COLUMN runs.versions IS 'The versions of the packages that it ran with.';
COMMENT ON COLUMN runs.finished_at IS 'When it was stored, in UTC.';

CREATE TABLE run_tables (
    run VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    name VARCHAR NOT NULL,
    content JSON NOT NULL
);
COMMENT ON TABLE run_tables IS 'The result tables of runs.';
COMMENT ON COLUMN run_tables.run IS 'Its name in runs.';
COMMENT ON COLUMN run_tables.position IS 'The order in which they are shown.';
COMMENT ON COLUMN run_tables.name IS 'The title.';
COMMENT ON COLUMN run_tables.content IS 'An array with an object for each row.';

CREATE TABLE run_files (run VARCHAR NOT NULL, name VARCHAR NOT NULL, content BLOB NOT NULL);
COMMENT ON TABLE run_files IS 'Trained models and arrays, in formats that hold no code.';
COMMENT ON COLUMN run_files.run IS 'Its name in runs.';
COMMENT ON COLUMN run_files.name IS 'The name of the file.';
COMMENT ON COLUMN run_files.content IS 'Its bytes.';
