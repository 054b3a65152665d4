"""Apart from the engines, so that the command line can catch it without importing the model."""


class EngineError(Exception):
    """The engine itself broke: Ray would not start, say, or an actor died."""
