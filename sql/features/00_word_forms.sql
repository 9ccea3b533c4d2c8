-- The word without the punctuation at its edges, and the parts of it that models use.
-- A word with no letter or digit, such as a dash, is its own form.
--
-- @ form | raw | 110 | category | word | The word in lower case, without the punctuation at its edges.
-- @ prefix | raw | 010 | category | letters | The first three characters of the form.
-- @ suffix | raw | 010 | category | letters | The last three characters of the form.
CREATE OR REPLACE VIEW word_forms AS
WITH stripped AS (
    SELECT *, regexp_extract(word, '[\pL\pN](?:.*[\pL\pM\pN])?') AS core
    FROM tokens
),

lowered AS (
    SELECT *, lower(nfc_normalize(replace(coalesce(nullif(core, ''), word), '’', ''''))) AS form
    FROM stripped
)

SELECT
    token_id,
    corpus,
    text_id,
    word_no,
    word,
    core,
    form,
    left_grapheme(form, 3) AS prefix,
    right_grapheme(form, 3) AS suffix
FROM lowered;
