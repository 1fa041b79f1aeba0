"""The commands with which an admin installs, watches and checks."""
