class WaylogError(Exception):
    """Something a user can put right. The message names the cause and, where there is one, the fix."""
