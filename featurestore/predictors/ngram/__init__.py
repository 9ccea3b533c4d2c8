"""N-gram predictability: from the store's counts or from a KenLM model, with an optional cache."""

from featurestore.predictors.ngram.arpa import export_arpa
from featurestore.predictors.ngram.scoring import score_ngram

__all__ = ["export_arpa", "score_ngram"]
