"""Semantic similarity between a word and the words before it."""

from featurestore.predictors.embeddings.predictor import score_embedding

__all__ = ["score_embedding"]
