"""The steps from parsed atoms to chains, which all formats share. docs/structures.md states the policy."""
