"""One reader for each data set format. Each turns a folder into `Sample`s, or passes on it with None."""
