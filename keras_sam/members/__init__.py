"""The members that models are made of, a file or folder each. `roster` lists them."""
