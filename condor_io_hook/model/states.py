"""The values of ExecuteIOState, from the least to the most alarming."""

STATES = ("Unknown", "Healthy", "Busy", "Overloaded", "Stalled")
UNKNOWN, HEALTHY, BUSY, OVERLOADED, STALLED = STATES
