"""Finds a policy. docs/policies.md gives the method, and `choice` its outline."""
