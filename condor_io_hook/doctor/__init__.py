"""The checks of the doctor command. Each yields findings, and each fault comes with its fix."""
