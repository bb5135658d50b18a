"""The errors that a review leaves, and how much review a target takes."""
