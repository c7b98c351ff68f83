"""Opens, counts for and stands in for the models that rotwatch itself calls."""

REFERENCE = "reference"
