"""Hands a node's cores to pods: a device plugin or a DRA driver, and an NRI plugin."""
