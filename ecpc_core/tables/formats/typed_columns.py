"""Conversion of typed Arrow columns, from Parquet or NumPy files, to the cells that a CSV export would give."""

import json

import pyarrow as pa
import pyarrow.compute as pc

ROWS_PER_BATCH = 1_000


def convert_column(column: pa.Array | pa.ChunkedArray, keep_probabilities: bool) -> pa.ChunkedArray:
    """Return ``column`` as text, with nested values as JSON and binary data as missing values.

    If ``keep_probabilities`` is true, a floating-point column within [0, 1] is returned as float64.
    """
    column = column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
    if isinstance(column.type, pa.BaseExtensionType):
        column = pa.chunked_array([chunk.storage for chunk in column.chunks], column.type.storage_type)
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_nested(column.type):
        # Through text, float32 0.1 becomes 0.1 and not 0.10000000149.
        column = column.cast(_replace_float32(column.type, pa.string())).cast(
            _replace_float32(column.type, pa.float64())
        )
        batches = (column.slice(start, ROWS_PER_BATCH) for start in range(0, len(column), ROWS_PER_BATCH))
        return pa.chunked_array(map(_format_nested, batches), pa.large_string())
    if pa.types.is_floating(column.type):
        column = column.cast(pa.float32()) if pa.types.is_float16(column.type) else column
        column = pc.if_else(pc.is_nan(column), None, column)
        if keep_probabilities and _is_probability_column(column):
            return column if column.type == pa.float64() else column.cast(pa.string()).cast(pa.float64())
    if pa.types.is_boolean(column.type):
        column = pc.if_else(column, "True", "False")
    try:
        text = column.cast(pa.large_string())
    except pa.ArrowInvalid:  # binary data, such as images
        return pa.chunked_array([pa.nulls(len(column), pa.large_string())])
    return (
        pc.replace_substring_regex(text, r"\.0+(Z|[+-]\d{4})?$", r"\1") if pa.types.is_temporal(column.type) else text
    )


def _is_probability_column(column: pa.ChunkedArray) -> bool:
    low, high = pc.min_max(column).as_py().values()
    return low is not None and 0 <= low <= high <= 1 and pc.any(pc.not_equal(pc.floor(column), column)).as_py()


def _replace_float32(data_type: pa.DataType, replacement: pa.DataType) -> pa.DataType:
    if pa.types.is_float32(data_type):
        return replacement
    if pa.types.is_struct(data_type):
        return pa.struct([field.with_type(_replace_float32(field.type, replacement)) for field in data_type])
    if pa.types.is_map(data_type):
        return pa.map_(data_type.key_type, _replace_float32(data_type.item_type, replacement))
    if pa.types.is_list(data_type) or pa.types.is_large_list(data_type) or pa.types.is_fixed_size_list(data_type):
        return pa.large_list(_replace_float32(data_type.value_type, replacement))
    return data_type


def _format_nested(values: pa.ChunkedArray) -> pa.Array:
    encode = json.JSONEncoder(
        ensure_ascii=False, default=lambda value: None if type(value) is bytes else str(value)
    ).encode
    cells = (cell for chunk in values.chunks for cell in chunk.to_pylist(maps_as_pydicts="strict"))
    return pa.array([None if cell is None else encode(cell) for cell in cells], pa.large_string())
