"""Turns the bytes that are given into a file that the formats can read."""
