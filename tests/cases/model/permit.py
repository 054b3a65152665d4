import asyncio

import towtank


class Refuse(towtank.Plugin):
    events = towtank.Event.NODE_ADDED

    async def permit(self, state, pod, node):
        await asyncio.sleep(1)
        return towtank.Status.unschedulable("not now")


class Hold(towtank.Plugin):
    async def permit(self, state, pod, node):
        if pod.name == "waiter":
            await asyncio.sleep(25)
