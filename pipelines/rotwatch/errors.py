"""The errors that users are meant to read."""


class RotwatchError(ValueError):
    """Bad input or an unusable store. The message names the place and the remedy."""


class SummaryError(RotwatchError):
    """A text that was to replace the history is no summary of it."""
