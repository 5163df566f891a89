"""Imports a directory or archive: classifies each file, matches it to a case, and stores it."""
