"""The VQ-VAE: its parts, losses, export format and LightningModule."""
