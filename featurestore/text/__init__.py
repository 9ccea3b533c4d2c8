"""Words, sentences, normalisation and alignment, as pure functions."""
