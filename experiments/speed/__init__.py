"""The contenders of `benchmark_speed.py`. Each maker returns a function that trains for n steps."""
