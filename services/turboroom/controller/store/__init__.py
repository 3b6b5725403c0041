"""The record of pods and nodes, in SQLite. docs/controller.md says what it holds."""
