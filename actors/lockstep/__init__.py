"""`--speed max`: the actors advance model time together, with no wall clock, and give the virtual engine's results.

rounds.py has the synchronisation and lookahead.py its bounds. actor.py carries it over gRPC, and engine.py drives it.
"""
