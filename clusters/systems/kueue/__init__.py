"""Kueue 0.14 for plain pods: a webhook gates them, a scheduler admits their workloads, a controller ungates.

Admission and ungating are two writes. When the second does not free the pod, quota is held for nothing.
"""
