"""The learner: it gives waiting jobs the load of their kind."""
