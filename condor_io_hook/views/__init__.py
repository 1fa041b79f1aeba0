"""In: Reports, or the ads of a pool. Out: the screens of top and pool, and the HTML page."""
