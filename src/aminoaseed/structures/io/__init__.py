"""Readers and writers of structure files, archives and input discovery."""
