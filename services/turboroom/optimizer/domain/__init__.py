"""What a plan is asked for and what it says, as plain data."""
