"""Stand in for people: fill a sheet from the simulation's true labels."""

import sys

import polars as pl

truth = dict(pl.read_csv("truth.csv", infer_schema=False).rows())
sheet = pl.read_csv(sys.argv[1], infer_schema=False)
sheet.with_columns(human_1=pl.col("id").replace_strict(truth)).write_csv(sys.argv[1])
