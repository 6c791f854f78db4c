"""The presets of `python -m aminoaseed.fit`, installed as `aminoaseed.presets`."""
