"""The compiled loops over a field. They have a folder of their own, since any change in it compiles anew."""
