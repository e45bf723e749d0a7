"""From arms to finished runs: expand, plan, launch, and show progress."""
