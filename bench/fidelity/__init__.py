"""Plays seeded random scenarios on the real kube-scheduler and on the model, and lists where they disagree."""
