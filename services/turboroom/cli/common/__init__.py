"""Flags, connections and output that the commands of both services share."""
