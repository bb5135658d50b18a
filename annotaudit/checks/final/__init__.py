"""The dataset that `export` writes, judged as a whole, and what it would take to pass."""
