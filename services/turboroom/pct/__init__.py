"""Hands out the high-priority cores of Intel Priority Core Turbo on one node."""
