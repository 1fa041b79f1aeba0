"""In: proc and sys, of a live node or a copied tree, and the startd. Out: a Sample."""
