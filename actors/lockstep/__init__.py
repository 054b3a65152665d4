"""`--speed max`: the actors advance model time together, with no wall clock, and give the virtual engine's results.

rounds.py has the synchronisation, actor.py carries it over gRPC, and engine.py drives it.
"""
