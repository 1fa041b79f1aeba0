"""In: the command line. One module for each command joins the stages, and prints."""
