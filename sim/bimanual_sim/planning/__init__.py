"""Search for controls that reproduce a Reference in physics."""
