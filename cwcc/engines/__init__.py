"""Two engines behind one interface: `torch_engine` is the definition, and `native` the fast one."""
