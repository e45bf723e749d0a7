"""Sweeps that are trained in rounds, where the results of each round decide the next.

`question` has the loop, and `auto` the question of `seed=auto`. `cwcc find-window` asks the one in `window`,
with its choices in `onsets`, its runs in `probes` and its results in `answer`.
"""
