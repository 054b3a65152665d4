"""What an import knows about Admiralty, apart from replaying an incident, which is in `towtank.importing.incident`.

`annotations` reads what users put on their pods, `proxy_pods` recognises the pods that Admiralty makes, and `targets`
reads Targets and virtual nodes and connects the source to its target clusters.
"""
