"""The one error that users are meant to read."""


class RotwatchError(ValueError):
    """Bad input or an unusable store. The message names the place and the remedy."""
