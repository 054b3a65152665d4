"""A fix of your own for the prebind race, in the place of Admiralty's PreBind.

towtank run examples/patient_prebind.yaml
"""

from contextlib import suppress

import towtank
from towtank.builtin import ProxyPreBind


class PatientPreBind(ProxyPreBind):
    """It believes a failed condition only after the candidate has had time to see that it is allowed."""

    async def pre_bind(self, pod, target, wait):
        with wait:
            while True:
                with suppress(towtank.ApiError):
                    chaperon = await wait.look()
                    condition = chaperon and chaperon.status.scheduled
                    if condition and condition.status:
                        wait.outcome = "bound"
                        return None
                    if chaperon is None or (condition and wait.clock.now - wait.since > 15):
                        wait.outcome = "failed-condition" if chaperon else "gone"
                        return towtank.Status.error(f"{target.name} did not bind the candidate")
        return towtank.Status.error(wait.message)
