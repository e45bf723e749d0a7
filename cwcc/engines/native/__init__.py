"""The native engine: C++ that is compiled on first use for the model's width and this CPU."""
