"""The `search` section: how much trouble `towtank search` may add to a scenario."""

from pydantic import Field

from towtank.scenario.values import Section


class SearchBudget(Section):
    events: int = Field(default=6, ge=0, le=100, description="The most faults and events that one seed adds.")
