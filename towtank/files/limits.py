"""How much a file may hold. docs/import.md states these; each sits well above real use."""

MIB = 2**20
MAX_SCENARIO_BYTES = 128 * MIB
MAX_IMPORT_BYTES = 1024 * MIB
MAX_DEPTH = 100
# What all of a file's aliases may add, in values. A long text counts as one value for each ALIAS_TEXT characters.
MAX_ALIASED, ALIAS_TEXT = 2_000_000, 64
MAX_ROWS = 1_000_000

TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep, which is the limit; look for brackets that are never closed"
