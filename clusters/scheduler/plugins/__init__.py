"""The default plugins, one to a file. They use the same interface as users' plugins."""
