"""Sweeps that are trained in rounds, where the results of each round decide the next.

`seed=auto` is in `auto`, which builds on `looks`, `comparisons`, `references` and `rounds`. The other modules
are the search behind `cwcc find-window`.
"""
