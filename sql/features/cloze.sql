-- Cloze predictability, from the N answers that are counted, of which c are right.
--
-- @ cloze_n | cloze | 010 | number | answers | N, the number of cloze answers that are counted.
-- @ cloze_p | cloze | 010 | number | probability | The share of right answers, c / N.
-- @ cloze_logit | cloze | 010 | number | log10 odds | log10(p / (1 - p)), with p clipped to [1 / N, 1 - 1 / N] by default. NULL below three answers.
-- @ cloze_surprisal_bits | cloze | 010 | additive | bits | -log2((c + k) / (N + kV)), with k = 1 and V = 200 by default.
-- @ cloze_entropy_bits | cloze | 010 | number | bits | Entropy of the answers that were given, unsmoothed.
-- @ cloze_modal_answer | cloze | 010 | label | word | The commonest answer; of several, the first in alphabetical order.
-- @ cloze_modal_p | cloze | 010 | number | probability | The share of the commonest answer, or contextual constraint.
-- @copied
CREATE OR REPLACE VIEW cloze AS
WITH by_answer AS (
    SELECT token_id, corpus, answer, correct, sum(n)::BIGINT AS given
    FROM cloze_answers
    WHERE answer IS NOT NULL
    GROUP BY ALL
),

by_word AS (
    SELECT
        token_id,
        sum(given)::BIGINT AS n,
        sum(CASE WHEN correct THEN given WHEN NOT correct THEN 0 END)::BIGINT AS c,
        max(given) AS modal_count,
        min({'rarity': -given, 'answer': answer}).answer AS modal_answer,
        -- Summed as decimals, so that the order of the rows can't change the last digit.
        sum((given * log2(given))::DECIMAL(38, 18))::DOUBLE AS count_bits,
        any_value(min_answers) AS min_answers,
        any_value(pseudocount) AS pseudocount,
        any_value(vocabulary) AS vocabulary,
        any_value(logit_clip) AS logit_clip
    FROM by_answer
    JOIN cloze_rules USING (corpus)
    GROUP BY token_id
),

ruled AS (
    SELECT
        *,
        CASE WHEN n >= min_answers THEN n END AS enough,
        least(greatest(c, logit_clip), n - logit_clip) AS clipped
    FROM by_word
)

SELECT
    token_id,
    n AS cloze_n,
    c / enough AS cloze_p,
    CASE WHEN enough >= 3 AND c NOTNULL THEN log10(clipped / (n - clipped)) END AS cloze_logit,
    log2((enough + pseudocount * vocabulary) / (c + pseudocount)) AS cloze_surprisal_bits,
    CASE WHEN modal_count = enough THEN 0 ELSE log2(enough) - count_bits / enough END
        AS cloze_entropy_bits,
    CASE WHEN enough IS NOT NULL THEN modal_answer END AS cloze_modal_answer,
    modal_count / enough AS cloze_modal_p
FROM ruled;
