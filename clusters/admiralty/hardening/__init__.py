"""Proposals for Admiralty, none of them upstream. Each uses only calls, watches and timers.

Those that change the proxy plugin are subclasses of it which cooperate, so that any set of them combines.
"""
