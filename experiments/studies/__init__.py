"""Studies beyond the paper. Each keeps a small table of runs, from which its page and figure are made."""
