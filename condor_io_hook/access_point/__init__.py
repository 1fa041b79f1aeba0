"""What runs beside a schedd."""
