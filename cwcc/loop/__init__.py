"""Scheduled weight decay for a training loop of your own."""
