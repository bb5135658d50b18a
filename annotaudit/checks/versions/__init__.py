"""The labels under audit beside their earlier versions and batches."""
