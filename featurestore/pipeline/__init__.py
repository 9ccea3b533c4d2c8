"""Recipes, and the order of their steps."""
