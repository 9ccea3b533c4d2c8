-- The features of Dary, Nasr and Fourtassi (2021), each over its default span.
-- The last two groups appear once the store has annotations.
CREATE OR REPLACE VIEW talep_features AS
SELECT
    token_id,
    corpus,
    text_id,
    sentence_no,
    word_no,
    word,
    split,
    {windows raw, frequencies, linguistic, complexity}
FROM token_features
ORDER BY token_id;
