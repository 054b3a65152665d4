"""`watch-chaperons`: both plugins hear of changes from an informer, and poll only as a fallback."""
