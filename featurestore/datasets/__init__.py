"""Manifests, downloads and the cache."""
