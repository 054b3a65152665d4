"""What the importer knows of Admiralty: its annotations, its Targets, and the pods of an incident."""
