"""In: rates and averages. Out: what is known of each device, its state, and the cause."""
