"""Which pixels show an object: from one prompt, across views and through time."""
