"""What the importer knows of Admiralty's own objects: Targets and proxy pods, and the folder of an observed run."""
