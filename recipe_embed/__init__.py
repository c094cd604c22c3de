"""Embeddings for recipes."""
