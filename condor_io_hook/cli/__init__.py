"""The commands: one module each, joining readers, the model and outputs."""
