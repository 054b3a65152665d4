"""`towtank replay`: plays a cluster's history again, says whether the model matches it, and tries a change on it."""
