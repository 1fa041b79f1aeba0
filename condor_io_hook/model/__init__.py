"""From samples to a report. Nothing here touches the world or reads a clock."""
