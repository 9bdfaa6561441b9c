"""Reading of Parquet files with Arrow."""

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from ecpc_core.errors import InputError
from ecpc_core.tables.formats.limits import CELL_BYTES, compute_expansion_limit, validate_expanded_size, validate_shape
from ecpc_core.tables.formats.parquet_metadata import get_footer_size, iter_pages
from ecpc_core.tables.formats.typed_columns import convert_column

FOOTER_EXPANSION = 64  # one byte can declare an empty struct
PAGE_OVERHEAD_BYTES = 1_000
NESTED_VALUE_BYTES = 40  # as a Python object, on its way to JSON
ROWS_PER_BATCH = 2**16
PANDAS_INDEX_PREFIX = "__index_level_"  # of an unnamed index


def read_parquet(content: bytes, keep_probabilities: bool) -> tuple[list[str], list[pa.ChunkedArray]]:
    """Return the file's column names, and its columns as ``convert_column`` gives them."""
    try:
        table = _read_table(content)
        table = table.select(
            [i for i, name in enumerate(table.column_names) if not name.startswith(PANDAS_INDEX_PREFIX)]
        )
        return table.column_names, [convert_column(column, keep_probabilities) for column in table.columns]
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, LookupError, OverflowError, RecursionError) as error:
        raise InputError("The Parquet file is damaged or incomplete. Export it again.") from error


def _read_table(content: bytes) -> pa.Table:
    """Read strings as dictionaries, so that a repeated one is measured before it is copied."""
    validate_expanded_size(FOOTER_EXPANSION * get_footer_size(content), len(content))
    metadata = parquet.read_metadata(pa.BufferReader(content))
    validate_shape(metadata.num_rows, metadata.num_columns, len(content))
    prefixed_sizes = _validate_pages(content, metadata)
    dictionary_columns = [index for index in range(metadata.num_columns) if index not in prefixed_sizes]
    reader = parquet.ParquetReader()
    reader.open(pa.BufferReader(content), metadata=metadata, read_dictionary=dictionary_columns)
    max_row_bytes = max(sum(prefixed_sizes.values()), 1)
    batch_size = max(min(ROWS_PER_BATCH, compute_expansion_limit(len(content)) // max_row_bytes), 1)
    batches, size = [], 0
    for group in range(metadata.num_row_groups):  # a batch of nested dictionaries cannot span row groups
        for batch in reader.iter_batches(batch_size, [group], use_threads=False):
            batch.validate(full=True)
            validate_expanded_size(size := size + sum(map(_measure_values, batch.columns)), len(content))
            batches.append(batch)
    return pa.Table.from_batches(batches, reader.schema_arrow)


def _validate_pages(content: bytes, metadata: parquet.FileMetaData) -> dict[int, int]:
    """Limit the decompressed size. Return the largest page's size for each column whose strings share prefixes."""
    size = 0
    prefixed_sizes: dict[int, int] = {}
    for page in iter_pages(content):
        column = metadata.schema.column(page.column_index)
        value_bytes = (NESTED_VALUE_BYTES if column.max_repetition_level else CELL_BYTES) + max(column.length, 0)
        size += PAGE_OVERHEAD_BYTES + max(page.byte_count, page.value_count * value_bytes)
        if page.has_shared_prefixes:
            prefixed_sizes[page.column_index] = max(prefixed_sizes.get(page.column_index, 0), page.byte_count)
            size += page.byte_count * page.value_count * bool(column.max_repetition_level)
        validate_expanded_size(size, len(content))
    return prefixed_sizes


def _measure_values(array: pa.Array) -> int:
    """Return the bytes that ``array`` takes once its dictionaries and field names are expanded."""
    if isinstance(array, pa.ExtensionArray):
        return _measure_values(array.storage)
    if isinstance(array, pa.DictionaryArray) and not pa.types.is_primitive(array.type.value_type):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if isinstance(array, pa.StructArray):
        name_bytes = sum(len(field.name.encode()) + CELL_BYTES for field in array.type)
        return name_bytes * len(array) + sum(map(_measure_values, array.flatten()))
    return CELL_BYTES * len(array) + _measure_values(array.values) if pa.types.is_nested(array.type) else array.nbytes
