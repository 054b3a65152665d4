"""Users' own plugins, steps and controllers: how their code is loaded and built, and named when it fails."""
