"""Experiments on why a model's labels collapse.

An experiment is a module with two functions. `requests` lists what it will ask the model, so that
the cost is known first, and `diagnose` gives its verdict. Either raises `Skip` with the reason why
it cannot run.
"""
