"""A system takes part in an import with no edit to the importer."""

from towtank import registry
from towtank.importing.system import SystemImporter, systems

FILES = """
    {apiVersion: example.com/v1, kind: Tenant, metadata: {name: ml}}
    ---
    {apiVersion: v1, kind: Pod, metadata: {name: web, labels: {tenant: ml, app: web}}}
"""


class Tenants(SystemImporter):
    kinds = {"example.com": "Tenant"}
    labels = ("tenant",)

    def read(self, manifest, notes):
        return manifest.name if manifest.kind == "Tenant" else None

    def prepare(self, fleet):
        fleet.source.contents = {"namespaces": fleet.source.all(str)}


def test_a_registered_part_reads_its_own_kinds_and_keeps_its_labels(importing, monkeypatch, request):
    without = importing("--workload", "w.yaml", w_yaml=FILES)
    assert ("1 Tenant" in without.said, without.workload["web"].get("labels")) == (True, None)

    parts = registry.parts
    added = {"importing": {"tenants": Tenants}}
    monkeypatch.setattr(registry, "parts", lambda module, base: parts(module, base) | added.get(module, {}))
    systems.cache_clear()
    request.addfinalizer(systems.cache_clear)
    imported = importing("--workload", "w.yaml")
    assert imported.data["sources"][0]["namespaces"] == ["ml"]
    assert imported.workload["web"]["labels"] == {"tenant": "ml"}
