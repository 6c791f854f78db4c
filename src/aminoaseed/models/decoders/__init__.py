"""Decoders: from code vectors to predictions and their losses."""
