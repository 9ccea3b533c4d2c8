-- The covariates of Bianchi et al. (2020) for every word, with a flag for each of the paper's
-- filters. Its analyses take the words where `included` is true.
-- Where the display lines are unknown, no word is at the edge of one.
--
-- @ long_enough | filters | 010 | label | true or false | The word has three letters or more.
-- @ inside_sentence | filters | 010 | label | true or false | It is neither first nor last in its sentence.
-- @ inside_line | filters | 010 | label | true or false | It is neither first nor last in its line.
-- @ enough_cloze | filters | 010 | label | true or false | It has eight cloze answers or more.
-- @ included | filters | 010 | label | true or false | It passes all four filters.
CREATE OR REPLACE VIEW bianchi_features AS
WITH flagged AS (
    SELECT
        token_id,
        corpus,
        text_id,
        sentence_no,
        word_no,
        word,
        split,
        {windows inverse_length@010, frequency@010, repetition@010, position_in_line@010, position_in_text@010, position_in_sentence@010, cloze_logit@011},
        cloze_n,
        length >= 3 AS long_enough,
        word_id > 1 AND eos = 0 AS inside_sentence,
        line_no IS NULL OR (word_no > min(word_no) OVER line AND word_no < max(word_no) OVER line)
            AS inside_line,
        coalesce(cloze_n >= 8, false) AS enough_cloze
    FROM token_features
    WINDOW line AS (PARTITION BY corpus, text_id, line_no)
)

SELECT *, long_enough AND inside_sentence AND inside_line AND enough_cloze AS included
FROM flagged
ORDER BY token_id;
