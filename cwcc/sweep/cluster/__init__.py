"""Slurm and Ray, through Hydra's stock launchers, over a shared outputs directory.

A cluster job is not a run. It is a pool of workers that claims runs until none is left, so a few long jobs
serve any number of short runs. `batch` is the sweep's side, `driver` talks to Hydra, `job` runs on a node.
"""
