-- A copy of the features that would be slow to compute or to join in every query.

CREATE TABLE stored.word_values (token_id BIGINT NOT NULL);
COMMENT ON TABLE stored.word_values IS 'A copy of features, a column each, that token_features reads.';

CREATE TABLE stored.word_value_digests (name VARCHAR NOT NULL, digest VARCHAR NOT NULL);
COMMENT ON TABLE stored.word_value_digests IS 'One row for each feature in word_values.';
COMMENT ON COLUMN stored.word_value_digests.name IS 'The feature, in lower case. Empty for the copy as a whole.';
COMMENT ON COLUMN stored.word_value_digests.digest IS 'Of the SQL and the rows that it was copied from, or of the rows of the copy.';
