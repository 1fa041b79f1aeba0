"""Each storage that we watch, taken through measure and verdict. No defence is here."""
