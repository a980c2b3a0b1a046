"""A command's folder of results, and the sheets in it that a user edits."""
