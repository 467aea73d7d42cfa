"""How much trimtab reads before it refuses. docs/limits.md states each of these."""

from trimtab.errors import InputError

MIB, GIB = 2**20, 2**30

JSON_BYTES = 2 * GIB  # A million guests take about 300 MiB.
SETTINGS_BYTES = 16 * MIB
SCOPE_BYTES = 4 * MIB
RECORDS = 5_000_000  # Of one kind: guests, hosts, moves.
NESTING = 100

# Past one of these, a guest stays where it is. Each is checked against every host.
HINT_VALUES = 1_000
METADATA_KEYS = 10_000
TENANT_CHARACTERS = 1_000_000  # Of one guest's hints, and of its metadata.
GROUP_MEMBERS = 1_000

CSV_BYTES = 32 * GIB  # Once unpacked.
CSV_LINE = 64 * MIB  # Characters. A dashboard's export has a column for each guest.
CSV_VALUES = 250_000_000  # Within the span that is read.
CSV_IDLE_LINES = 5_000_000  # In a row. A spreadsheet may save a million empty ones.

# Real files shrink by 5 to 50 times; gzip can reach 1,000.
GZIP_RATIO = 300
GZIP_GRACE = 64 * MIB  # Up to this size, any ratio is harmless.

# For the service and the sandbox.
CONNECTIONS = 2_000  # Of one process.
IDLE_SECONDS = 75  # Longer than a proxy's, or a request can meet a closing connection.
REQUEST_HEADER_BYTES = MIB // 4
REQUEST_BODY_BYTES = MIB

OUT_OF_MEMORY = "it is too large for the memory that trimtab may use"


class LimitError(InputError):
    """Whoever catches it adds the file's name."""


def check_size(size: int, most: int) -> None:
    if size > most:
        shown = f"{most // GIB} GiB" if most >= GIB else f"{most / MIB:g} MiB"
        raise LimitError(f"it is larger than the limit of {shown}")


def check_unpacking(packed: int, unpacked: int) -> None:
    if unpacked > max(GZIP_GRACE, packed * GZIP_RATIO):
        raise LimitError(
            f"it unpacks to more than the limit of {GZIP_RATIO} times its size; "
            "if you trust it, unpack it first"
        )
