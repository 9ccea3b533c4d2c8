-- Where each word probably stood on the screen. The CMCL files give no lines, but in the training
-- file reading times dip before a break and rise after it, about every 57 characters in some
-- sentences and every 63 in others. Both layouts are offered, as nothing says which is which.
CREATE TABLE cmcl_layout AS
WITH RECURSIVE words AS (
    SELECT token_id, text_id, word_no, length(word) AS characters
    FROM tokens
    WHERE corpus = 'cmcl2021'
),

wrapped AS (
    SELECT words.*, width, 1 AS line, 0::BIGINT AS start
    FROM words, (VALUES (57), (63)) AS widths (width)
    WHERE word_no = 1
    UNION ALL
    SELECT
        words.*,
        width,
        line + (start + wrapped.characters + 1 + words.characters > width)::INTEGER,
        CASE
            WHEN start + wrapped.characters + 1 + words.characters > width THEN 0
            ELSE start + wrapped.characters + 1
        END
    FROM wrapped
    JOIN words ON words.text_id = wrapped.text_id AND words.word_no = wrapped.word_no + 1
),

placed AS (
    SELECT
        *,
        max(start + characters) OVER (PARTITION BY text_id, width, line) - start - characters
            AS remaining
    FROM wrapped
)

SELECT
    token_id,
    narrow.line AS narrow_line,
    narrow.start AS narrow_characters_before,
    narrow.remaining AS narrow_characters_after,
    narrow.start = 0 AS narrow_first,
    narrow.remaining = 0 AS narrow_last,
    wide.line AS wide_line,
    wide.start AS wide_characters_before,
    wide.remaining AS wide_characters_after,
    wide.start = 0 AS wide_first,
    wide.remaining = 0 AS wide_last
FROM placed AS narrow
JOIN placed AS wide USING (token_id)
WHERE narrow.width = 57 AND wide.width = 63;

-- The sentence as a whole, and the surprisal of the word's neighbours.
CREATE TABLE cmcl_sentence AS
SELECT
    token_id,
    sum(display_length + 1) OVER so_far AS characters_read,
    sum(display_length + 1) OVER whole - sum(display_length + 1) OVER so_far AS characters_left,
    sum(display_length + 1) OVER whole AS sentence_characters,
    avg(zipf) OVER whole AS sentence_zipf,
    avg(capitalized) OVER whole AS sentence_capitalized,
    avg(gpt2_surprisal_bits) OVER whole AS sentence_surprisal_bits,
    lag(gpt2_surprisal_bits) OVER so_far AS previous_surprisal_bits,
    lead(gpt2_surprisal_bits) OVER so_far AS following_surprisal_bits
FROM token_features
WHERE corpus = 'cmcl2021'
WINDOW
    whole AS (PARTITION BY text_id),
    so_far AS (PARTITION BY text_id ORDER BY word_no);
