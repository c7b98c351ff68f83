"""Reads what a conversation went on to need from the part of it that a summary replaced."""
