"""HTTP exchanges with a model's server. `exchange` is the way in, and each API has a module."""
