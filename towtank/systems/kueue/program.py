"""Where an installed Kueue keeps its Configuration, and what that is unless a cluster has its own."""

from towtank.advising.edits import Program
from towtank.systems.kueue.manifests.configuration import SHIPPED

KUEUE = Program(
    "Kueue",
    key="controller_manager_config.yaml",
    config_map="kueue-system/kueue-manager-config",
    deployment=lambda config_map: config_map.removesuffix("-manager-config") + "-controller-manager",
    chart_value="managerConfig.controllerManagerConfigYaml",
    shipped=SHIPPED,
)
