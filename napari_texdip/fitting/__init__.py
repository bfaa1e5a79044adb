"""One loop, its objectives, and the table of methods."""
