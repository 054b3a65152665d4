"""The default plugins, one to a file. Each is given a handle and nothing else, as a user's plugin is."""
