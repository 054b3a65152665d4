"""Proposals for Admiralty, one to a switch, none of them upstream. Each uses only calls, watches and timers."""
