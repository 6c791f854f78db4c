"""Quantizers: from latent vectors to token indices and back."""
