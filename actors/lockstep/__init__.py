"""The actors advance model time together, so that nothing is ever late, and give the virtual engine's results.

turns.py has the synchronisation and lookahead.py its bounds. actor.py carries it over gRPC. engine.py drives it as
fast as it goes, for `--speed max`, and slowing.py up to a limit, for a served fleet.
"""
