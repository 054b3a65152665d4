"""Checks for the ways in which Admiralty fails."""
