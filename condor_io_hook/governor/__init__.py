"""The root service that slows jobs: it plans limits from a report, then applies them."""
