-- The catalogue of features. The values of those computed outside SQL are in the schema `stored`.

CREATE SCHEMA stored;

CREATE TABLE features (
    name VARCHAR NOT NULL,
    feature_group VARCHAR NOT NULL,
    unit VARCHAR NOT NULL,
    description VARCHAR NOT NULL,
    step VARCHAR,
    kind VARCHAR NOT NULL,
    span VARCHAR NOT NULL,
    additive BOOLEAN NOT NULL,
    origin VARCHAR NOT NULL,
    from_measure BOOLEAN NOT NULL,
    position INTEGER NOT NULL
);
COMMENT ON TABLE features IS 'One row for each feature in token_features.';
COMMENT ON COLUMN features.name IS 'The name of the column.';
COMMENT ON COLUMN features.feature_group IS 'The group that selects it in --features.';
COMMENT ON COLUMN features.unit IS 'The unit of its values.';
COMMENT ON COLUMN features.description IS 'What it is.';
COMMENT ON COLUMN features.step IS 'The steps that made it, or the SQL file that defines it.';
COMMENT ON COLUMN features.kind IS 'number, category, vector, or label (text that models skip).';
COMMENT ON COLUMN features.span IS 'Its default window: previous, current and next word.';
COMMENT ON COLUMN features.additive IS 'True if it is summed over a region, not averaged.';
COMMENT ON COLUMN features.origin IS 'built-in, stored (by a command) or user (in SQL).';
COMMENT ON COLUMN features.from_measure IS 'True if it is derived from a reading measure.';
COMMENT ON COLUMN features.position IS 'Its place among the columns.';

CREATE TABLE stored_features (
    corpus VARCHAR,
    producer VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    name VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    unit VARCHAR NOT NULL,
    feature_group VARCHAR NOT NULL,
    description VARCHAR NOT NULL,
    span VARCHAR NOT NULL,
    additive BOOLEAN NOT NULL,
    shared BOOLEAN NOT NULL,
    step VARCHAR NOT NULL
);
COMMENT ON TABLE stored_features IS 'The columns that each producer stored on each corpus.';
COMMENT ON COLUMN stored_features.corpus IS 'NULL if the values cover every corpus.';
COMMENT ON COLUMN stored_features.producer IS 'The name of the scorer, annotator or norms.';
COMMENT ON COLUMN stored_features.shared IS 'True if a later producer may take the name over.';

CREATE TABLE feature_definitions (
    corpus VARCHAR,
    name VARCHAR NOT NULL,
    definition VARCHAR NOT NULL,
    step VARCHAR NOT NULL
);
COMMENT ON TABLE feature_definitions IS 'What a feature means on a corpus, where that can vary.';
COMMENT ON COLUMN feature_definitions.corpus IS 'NULL if it holds for every corpus.';
COMMENT ON COLUMN feature_definitions.definition IS 'Its source and settings.';

CREATE TABLE feature_sets (
    position INTEGER NOT NULL,
    name VARCHAR NOT NULL,
    features VARCHAR NOT NULL,
    across_sentences BOOLEAN NOT NULL,
    query VARCHAR,
    new_columns VARCHAR[] NOT NULL,
    materialized BOOLEAN NOT NULL
);
COMMENT ON TABLE feature_sets IS 'The sets that users defined. Each is a view or table of its name.';
COMMENT ON COLUMN feature_sets.position IS 'A set can use those before it.';
COMMENT ON COLUMN feature_sets.name IS 'The name of the set.';
COMMENT ON COLUMN feature_sets.features IS 'What it stands for in --features.';
COMMENT ON COLUMN feature_sets.across_sentences IS 'True if its windows run on through the text.';
COMMENT ON COLUMN feature_sets.query IS 'Its SELECT, if it was written in SQL.';
COMMENT ON COLUMN feature_sets.new_columns IS 'The features that the query adds.';
COMMENT ON COLUMN feature_sets.materialized IS 'True for a table, refilled whenever the store changes.';
