"""The model, as asyncio components. It is private, and is imported as `towtank.clusters`."""
