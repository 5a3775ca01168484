"""The folder for results that can be computed again."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """`$BIMANUAL_CACHE`, or else the user's cache folder. It may not exist yet."""
    return Path(os.environ.get("BIMANUAL_CACHE") or platformdirs.user_cache_dir("bimanual")).expanduser()
