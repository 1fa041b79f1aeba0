"""The knobs and the layout of one startd. In: their text. Out: Settings and a Site."""
