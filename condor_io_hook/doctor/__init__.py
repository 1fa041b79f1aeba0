"""In: a Report and the configuration. Out: findings, each fault with its fix."""
