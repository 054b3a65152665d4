"""What the analysis knows of Admiralty: its records, causes, checks and story details."""
