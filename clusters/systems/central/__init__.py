"""A yardstick that exists nowhere: one scheduler that sees every node of every target, and pays nothing for distance.

A submitted pod stays in the source. The `scheduler` runs kube-scheduler's own plugins on each `target`, and binds a
copy of the pod to the best node of them all; a gang goes whole, to one cluster. If there is no room it preempts, or
else asks for nodes. `copies` brings the copy's status back to the source.
"""
