"""Whole fits of models with latent Gaussian structure."""
