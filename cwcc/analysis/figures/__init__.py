"""Figures. Each is a function of a frame and an optional `ax`, and returns the matplotlib figure."""
