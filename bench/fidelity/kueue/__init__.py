"""Random trees of queues and sequences of jobs, played on the real Kueue and on the model.

A case is an ordinary scenario (`draw`). The real side (`cluster`, `play`, `stand_ins`) carries it out one step at a
time, and keeps what each step came to (`recording`). The model then runs the same scenario (`model`). `features` says
what decided each step, `shrink` makes a disagreement small, and `compare` puts these together.
"""
