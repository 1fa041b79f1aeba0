"""In: proc and sys, of a live node or a copied tree. Out: a Sample."""
