"""Significance tests and effect sizes. Samples are costs: lower is better.

`scipy.stats` takes half a second to load, so these modules import only `scipy`, which loads it on first use.
"""
