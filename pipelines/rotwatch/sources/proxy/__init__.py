"""A proxy that records the model calls that pass through it: `rotwatch record` and `rotwatch serve`."""
