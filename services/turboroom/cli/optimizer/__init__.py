"""The commands of the optimizer: flags in, views out."""
