"""Size limits of tables. A reader checks them before it expands compressed, sparse or repeated values."""

from ecpc_core.errors import InputError

MAX_BYTES = 500 * 10**6
MAX_CELLS = 30_000_000
MAX_COLUMNS = 2_000
CELL_BYTES = 12  # the offset and text of a short cell
MIN_EXPANDED_BYTES = 50 * 10**6  # what a file of any size may expand to
MAX_EXPANSION_RATIO = 100


def validate_file_size(byte_count: int) -> None:
    if byte_count > MAX_BYTES:
        raise InputError(f"The file is larger than the limit of {MAX_BYTES // 10**6} MB. Use a sample of its rows.")


def validate_shape(row_count: int, column_count: int, file_bytes: int) -> None:
    """Reject a table with too many columns or cells, or with far more cells than its file has bytes."""
    if column_count > MAX_COLUMNS:
        raise InputError(f"The table has {column_count:,} columns, and the limit is {MAX_COLUMNS:,}.")
    if row_count * column_count > MAX_CELLS:
        raise InputError(
            f"The table has {row_count:,} rows of {column_count:,} columns, and the limit is {MAX_CELLS:,} cells. "
            "Use a sample of its rows."
        )
    validate_expanded_size(CELL_BYTES * row_count * column_count, file_bytes)


def compute_expansion_limit(file_bytes: int) -> int:
    """Return the bytes of memory that the values of a file of ``file_bytes`` may take."""
    return min(MAX_BYTES, max(MIN_EXPANDED_BYTES, MAX_EXPANSION_RATIO * file_bytes))


def validate_expanded_size(expanded_bytes: int, file_bytes: int) -> None:
    """Reject a file of ``file_bytes`` whose values would take ``expanded_bytes`` of memory."""
    if expanded_bytes > (limit := compute_expansion_limit(file_bytes)):
        raise InputError(
            f"The file's contents expand to more than {limit // 10**6:,} MB, the limit for a file of its size. "
            "Use a sample of its rows, or save it as CSV."
        )
