"""What a run cost: hours and money, time to completion, lost work, API calls and waste. See docs/results.md."""
