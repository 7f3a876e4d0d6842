"""One offline HTML page for a reader who does not program."""
