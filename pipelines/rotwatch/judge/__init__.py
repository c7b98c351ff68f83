"""Turns traces into views: groups the calls, keeps the ledger, reads text and runs the SQL."""
