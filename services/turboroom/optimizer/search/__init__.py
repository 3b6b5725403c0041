"""The parts of a search that the models share."""
