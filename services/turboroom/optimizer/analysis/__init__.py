"""What is worked out from simulations: timelines, incidents, comparisons and their wording."""
