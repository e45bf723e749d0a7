"""The torch engine, which defines the model and the updates, and also trains a user's own model."""
