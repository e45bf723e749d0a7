"""From an outputs directory to frames, statistics, figures and a report."""
