"""A store in an S3 bucket: the same files as in a folder, sent from and fetched to a folder on this machine."""
