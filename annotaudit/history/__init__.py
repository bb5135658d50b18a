"""What a report keeps of each version of the labels, and what a later audit learns from it."""
