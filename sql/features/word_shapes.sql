-- Capitals, digits and attached punctuation.
--
-- @ capitalized | orthography | 010 | number | 0 or 1 | The word starts with a capital, punctuation aside.
-- @ all_capitals | orthography | 010 | number | 0 or 1 | It has two capitals or more and no small letter.
-- @ has_digit | orthography | 010 | number | 0 or 1 | It holds a digit.
-- @ punctuation_before | orthography | 010 | number | 0 or 1 | Punctuation or a symbol is attached to its start.
-- @ punctuation_after | orthography | 110 | number | 0 or 1 | Punctuation or a symbol is attached to its end.
-- @copied
CREATE OR REPLACE VIEW word_shapes AS
SELECT
    token_id,
    regexp_matches(core, '^[\p{Lu}\p{Lt}]')::INTEGER AS capitalized,
    (regexp_matches(core, '\p{Lu}.*\p{Lu}') AND NOT regexp_matches(core, '\p{Ll}'))::INTEGER
        AS all_capitals,
    regexp_matches(core, '\p{Nd}')::INTEGER AS has_digit,
    regexp_matches(shown, '^[^\pL\pN]')::INTEGER AS punctuation_before,
    regexp_matches(shown, '[^\pL\pM\pN]$')::INTEGER AS punctuation_after
FROM word_cores;
