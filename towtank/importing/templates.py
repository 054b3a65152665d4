"""The pod template of a controller."""

from dataclasses import replace
from typing import Any

from towtank.files.documents import FieldPath
from towtank.importing.annotations import warn_if_elect_is_misplaced
from towtank.importing.kubernetes import METADATA_FIELDS, Manifest, Meta, PartialModel, Raw
from towtank.importing.notes import Notes
from towtank.importing.shapes import PodShape, read_shape
from towtank.importing.validation import check_metadata


class _Template(PartialModel):
    metadata: Meta = Meta()
    spec: Raw


def read_template(manifest: Manifest, written: Any, path: FieldPath, notes: Notes, *, finishes: bool) -> PodShape:
    """`written` is the template at `path`. Raises InputError."""
    template = manifest.check(_Template, written, path)
    check_metadata(manifest, template.metadata, [*path, "metadata"])
    shape = read_shape(manifest, template.metadata, template.spec, [*path, "spec"], manifest.namespace)
    notes.unknown_fields(written, _Template.model_fields, "a pod template", str(manifest))
    notes.unknown_fields(written.get("metadata"), METADATA_FIELDS, "metadata", str(manifest))
    warn_if_elect_is_misplaced(manifest, template.metadata, notes)
    return replace(shape, finishes=finishes)
