"""The one converter between Kubernetes manifests and the model's objects.

Scenarios, import, export, real runs and the Kubernetes API all use it. `kinds` is the way in: it reads a manifest,
shows an object, and makes an object ready to apply to a real API server. A system adds its own kinds and annotations
in the module `manifests` of its package.
"""
