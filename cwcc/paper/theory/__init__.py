"""The paper's stylized model (appendices A and B), run and checked. `cwcc theory` is its public face."""
