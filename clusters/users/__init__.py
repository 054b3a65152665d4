"""Users' own plugins and controllers: how their code is loaded, and how it is named when it fails."""
