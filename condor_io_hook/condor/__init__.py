"""What we ask of HTCondor, and the configuration that we give it."""
