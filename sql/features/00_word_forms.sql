-- The normal form of the word, and the parts of it that models use.
-- A word with no letter or digit, such as a dash, is its own form.
--
-- @ form | raw | 110 | category | word | The word in its normal form: in lower case, with straight apostrophes, and without invisible characters or the punctuation at its edges.
-- @ prefix | raw | 010 | category | letters | The first three characters of the form.
-- @ suffix | raw | 010 | category | letters | The last three characters of the form.
-- @copied
CREATE OR REPLACE VIEW word_forms AS
WITH lowered AS (
    SELECT *, normal_form(coalesce(nullif(core, ''), word), language_code) AS form
    FROM word_cores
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
    right_grapheme(form, 3) AS suffix,
    language_code
FROM lowered;
