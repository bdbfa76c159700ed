"""A file for each kind of search: its detection, and the picture of one. The package imports and exports them."""
