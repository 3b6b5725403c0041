"""Tries a plan on further runs, unseen days, other conditions and the history, for one Trust."""
