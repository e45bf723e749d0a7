"""Studies and benchmarks. Run each from the clone, as `python -m experiments.NAME`."""
