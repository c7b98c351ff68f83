"""The ways in which runs reach a store: recorded in process, through the proxy, or imported."""
