"""Admiralty in real runs: its `programs`, and what their `logs` tell."""

from towtank.systems.admiralty.real.programs import RealAdmiralty

PART = RealAdmiralty
