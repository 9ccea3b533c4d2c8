"""Surprisal from pretrained language models."""

from featurestore.predictors.transformer.predictor import score_lm

__all__ = ["score_lm"]
