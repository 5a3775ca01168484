"""One program for each SDK. They are run by path, on Python 3.8 or later, and import nothing of this package."""
