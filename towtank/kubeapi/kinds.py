"""Every kind that the HTTP API serves."""

from towtank.kubeapi.admiralty import ADMIRALTY
from towtank.kubeapi.core import CORE
from towtank.kubeapi.jobs import JOBS
from towtank.kubeapi.kueue import KUEUE
from towtank.kubeapi.pods import PODS
from towtank.kubeapi.stored import STORED

RESOURCES = {resource.kind: resource for resource in (PODS, *CORE, *STORED, JOBS, *ADMIRALTY, *KUEUE)}
