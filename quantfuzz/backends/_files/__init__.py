"""Opens the files that users have converted. Each module declares one format, as `FORMAT`."""
