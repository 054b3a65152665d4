"""Registers the dealer, runs each argument as a command line of `towtank`, and prints the outcomes as JSON."""

import json
import sys

from click.testing import CliRunner

from tests.dealer.model import Dealer
from towtank.cli import towtank
from towtank.clusters.fleet.registry import SYSTEMS
from towtank.registry import PACKAGES

SYSTEMS["dealer"] = Dealer
PACKAGES["dealer"] = "tests.dealer.front"

results = [CliRunner().invoke(towtank, line, catch_exceptions=False) for line in sys.argv[1:]]
print(json.dumps([{"stdout": result.stdout, "stderr": result.stderr} for result in results]))
