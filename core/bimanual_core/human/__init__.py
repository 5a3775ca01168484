"""Models of the human hand: an open one that ships with the project, and MANO from the user's own files."""
