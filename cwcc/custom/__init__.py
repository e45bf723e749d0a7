"""A user's own code, named by `_target_`. Only `execution` ever runs it."""
