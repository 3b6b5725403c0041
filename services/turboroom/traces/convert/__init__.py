"""Turns a table's rows into traffic."""
