"""Where frames come from. None touches its device until it is asked for frames."""
