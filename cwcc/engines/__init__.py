"""The training loop and the engines: `torch` is the definition, `native` is fast, and `hybrid` joins them."""
