"""Programs that each hold one SDK. They are run by path, on Python 3.8 or later, with the standard library alone."""
