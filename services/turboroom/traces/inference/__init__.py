"""Works out what a table's columns hold, and how their times and numbers are written."""
