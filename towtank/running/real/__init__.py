"""Runs a scenario with some or all of its clusters real. The programs themselves are the business of actors/real."""
