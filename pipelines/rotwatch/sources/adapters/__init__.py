"""One adapter for each source. Each turns what its source shows into the events of `trace.events`."""
