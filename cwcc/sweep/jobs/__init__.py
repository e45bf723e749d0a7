"""Starting workers through Hydra's launcher: joblib, basic, submitit or Ray.

A job is not a run. Its workers claim runs from the outputs directory until none is left, so a few long jobs
serve any number of short runs. `round` is the command's side, `driver` calls Hydra, and `job` is its task.
"""
