"""In: the files that we ship. Out: their text and their places on this machine."""
