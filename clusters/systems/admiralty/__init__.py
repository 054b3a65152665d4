"""Admiralty 0.17.0: two-sided scheduling between a source cluster and its targets.

The protocol, in the order in which a pod meets it:

1. `webhook` turns a submitted pod into a proxy pod, which can only go to a virtual node (`virtual_nodes`).
2. The proxy plugin's Filter (`proxy.plugin`) creates a chaperon in each target, and polls it.
3. The `chaperon` controller creates a candidate pod for it, and copies that pod's status back to the chaperon.
4. The `candidate` plugin reserves a real node, marks the chaperon `is-reserved`, and polls it.
5. The proxy's Reserve marks the best target's chaperon `is-allowed`, and its PreBind polls for the bind.
6. The candidate plugin sees the mark and binds. The candidate is now the delegate, and the proxy pod is bound too.
7. `feedback` copies the delegate's status to the proxy pod, and deletes the chaperons of the targets that lost.

`patches` holds what is proposed and not upstream, and `switches` says which class each patch replaces.
"""
