"""The geometry codec."""
