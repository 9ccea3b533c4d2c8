-- Repetition within a text.
--
-- @ repetition | lexical | 010 | number | occurrences | How many times the form has appeared in the text, up to and including here.
-- @copied
CREATE OR REPLACE VIEW word_repetitions AS
SELECT
    token_id,
    count(*) OVER (PARTITION BY corpus, text_id, form ORDER BY word_no) AS repetition
FROM word_forms;
