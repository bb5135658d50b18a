"""A regression on the true label, corrected for the LLMs' errors."""
