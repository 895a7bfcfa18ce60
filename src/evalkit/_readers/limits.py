"""How large an input may be. docs/inputs.md repeats these figures."""

MIB = 2**20

FILE_BYTES = 1024 * MIB
TOML_BYTES = 4 * MIB
ROWS = 5_000_000
COLUMNS = 100_000
CELL_CHARACTERS = 32_000_000
NESTING = 200

# The header is looked for in this many rows at the top of a sheet.
HEADER_ROWS = 50

# Spreadsheets unpack to about ten times their size. An archive that is small once unpacked is let be.
UNPACKED_RATIO = 200
SMALL_ARCHIVE_BYTES = 8 * MIB
