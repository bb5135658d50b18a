"""Sample, review and check, round by round, until the final dataset passes."""
