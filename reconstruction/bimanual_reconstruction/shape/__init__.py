"""An object's depth, mesh and scale, where there is no scan."""
