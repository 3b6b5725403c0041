"""A result for people, as sentences and tables."""
