"""The model: Kubernetes, Admiralty and Kueue as asyncio components. Private; users import `towtank`."""
