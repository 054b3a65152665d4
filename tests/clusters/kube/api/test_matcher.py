import itertools

from towtank.clusters.kube.api.messages import Selector
from towtank.clusters.kube.api.store import matcher, selects
from towtank.clusters.kube.objects import Pod, PodSpec, PodStatus, ServiceAccount


def test_a_watch_selects_the_same_objects_as_a_list():
    things = [
        thing
        for namespace, labels in itertools.product("ab", [{}, {"app": "web"}, {"app": "db"}])
        for thing in [
            ServiceAccount(name="x", namespace=namespace, labels=labels),
            *(
                Pod(name="x", namespace=namespace, labels=labels, node=node, spec=spec, status=PodStatus(phase))
                for node in ("", "node")
                for spec in (PodSpec(), PodSpec(scheduler_name="mine"))
                for phase in ("Running", "Succeeded")
            ),
        ]
    ]
    selectors = [
        Selector(*label, scheduler, bound)
        for label, scheduler, bound in itertools.product([("", ""), ("app", "web")], ["", "mine"], [False, True])
    ]
    for thing, namespace, selector in itertools.product(things, ["", "a"], [None, *selectors]):
        wants = matcher(type(thing), namespace, selector)
        assert (wants is None or wants(thing)) == selects(namespace, selector, thing)
