-- Each distinct cloze answer, correction and target as it is compared: in lower case, with one kind
-- of apostrophe, single spaces and no punctuation at its edges. `first_word` is the same for its
-- first word.
CREATE OR REPLACE VIEW cloze_spellings AS
WITH written AS (
    SELECT response AS typed FROM cloze_responses
    UNION
    SELECT unnest([typed, correction, target]) FROM cloze_corrections
    UNION
    SELECT word FROM tokens WHERE corpus IN (SELECT corpus FROM cloze_rules)
),

lowered AS (
    SELECT typed, lower(nfc_normalize(translate(typed, '’‘´`ʼ', repeat('''', 5)))) AS lowered
    FROM written
),

spaced AS (
    SELECT typed, trim(regexp_replace(lowered, '[\s\pZ]+', ' ', 'g')) AS spaced
    FROM lowered
),

stripped AS (
    SELECT typed, spaced, regexp_extract(spaced, '[\pL\pN](?:.*[\pL\pM\pN])?') AS core
    FROM spaced
)

SELECT
    typed,
    CASE WHEN core = '' THEN spaced ELSE core END AS whole,
    CASE WHEN core = '' THEN spaced ELSE regexp_extract(core, '^[^ ]*[\pL\pM\pN]') END AS first_word
FROM stripped;
