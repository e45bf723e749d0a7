"""All that is about one paper: its values, claims, numbered figures and tables, and its theory."""
