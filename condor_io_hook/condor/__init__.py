"""HTCondor's tools and its configuration, with our knobs."""
