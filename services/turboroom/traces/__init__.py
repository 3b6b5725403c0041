"""Reads files of past traffic. Each format becomes a table, and one path reads all tables."""
