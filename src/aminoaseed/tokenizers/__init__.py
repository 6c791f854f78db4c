"""The tokenizer base class, its implementations, the registry and the token file."""
