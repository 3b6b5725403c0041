"""Simulates pod buffers, and finds the cheapest ones that meet latency targets."""
