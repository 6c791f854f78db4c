"""Encoders: from a batch of chains to latent vectors."""
