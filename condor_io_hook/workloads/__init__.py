"""The access point's part: job ads go in, and kinds, expectations and totals come out."""
