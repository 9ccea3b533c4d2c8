-- Where the word stands. A relative position is its number over the number of words, so the last
-- word has 1. `text_id` is the key from `tokens`, declared here so that models can take it.
--
-- @ eos | raw | 110 | number | 0 or 1 | The word is the last of its sentence.
-- @ word_id | raw | 110 | number | words | Its number in the sentence, from 1.
-- @ sent_id | raw | 110 | number | sentences | The number of its sentence in the text, from 1.
-- @ text_id | raw | 010 | category | text | The text, as the corpus names it.
-- @ sentence_length | position | 010 | number | words | The number of words in its sentence.
-- @ position_in_sentence | position | 010 | number | proportion | Its number in the sentence over the words of the sentence.
-- @ position_in_text | position | 010 | number | proportion | Its number in the text over the words of the text.
-- @ position_in_line | position | 010 | number | proportion | Its number in the display line over the words of the line. NULL where lines are unknown.
CREATE OR REPLACE VIEW word_positions AS
WITH numbered AS (
    SELECT
        *,
        row_number() OVER (in_sentence ORDER BY word_no) AS word_id,
        count(*) OVER in_sentence AS sentence_length,
        row_number() OVER (in_line ORDER BY word_no) AS word_in_line,
        count(*) OVER in_line AS line_length,
        max(word_no) OVER (PARTITION BY corpus, text_id) AS text_length
    FROM tokens
    WINDOW
        in_sentence AS (PARTITION BY corpus, text_id, sentence_no),
        in_line AS (PARTITION BY corpus, text_id, line_no)
)

SELECT
    token_id,
    (word_id = sentence_length)::INTEGER AS eos,
    word_id,
    sentence_no AS sent_id,
    text_id,
    sentence_length,
    word_id / sentence_length AS position_in_sentence,
    word_no / text_length AS position_in_text,
    CASE WHEN line_no IS NOT NULL THEN word_in_line / line_length END AS position_in_line
FROM numbered;
