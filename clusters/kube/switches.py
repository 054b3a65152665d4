"""Past bugs of kube-scheduler, and the fix for Neon's plugin."""

from towtank.clusters.kube.picks import Switch
from towtank.clusters.kube.scheduler import scheduler
from towtank.clusters.kube.scheduler.plugins.ledger import Ledger, LedgerThatNeverRejects

_KUBERNETES = "https://github.com/kubernetes/kubernetes"

SWITCHES = (
    Switch(
        "forget-original-pod",
        "past bug",
        "After a failed bind the scheduler forgets the wrong copy of the pod, as in 1.7",
        f"{_KUBERNETES}/pull/50028",
        {scheduler.ForgetPod: scheduler.ForgetOriginalPod},
    ),
    Switch(
        "drop-pod-on-forget-error",
        "past bug",
        "If forgetting fails, the pod is not queued again, as in 1.7",
        f"{_KUBERNETES}/pull/50106",
        {scheduler.HandleForgetError: scheduler.DropPodOnForgetError},
    ),
    Switch(
        "extender-not-recorded",
        "past bug",
        "An extender's rejection is not remembered, as in 1.29.4",
        f"{_KUBERNETES}/issues/122019",
        {scheduler.RecordRejecters: scheduler.ExtenderNotRecorded},
    ),
    Switch(
        "reserve-never-rejects",
        "patch",
        "The ledger plugin counts what it would have denied, and lets it pass",
        "https://github.com/neondatabase/autoscaling/pull/891",
        {Ledger: LedgerThatNeverRejects},
    ),
)
