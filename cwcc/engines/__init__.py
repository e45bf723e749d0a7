"""The training loop, and two engines behind one interface: `torch` is the definition, `native` is fast."""
