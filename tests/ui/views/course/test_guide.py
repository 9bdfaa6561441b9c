from ecpc_ui.components.blocks import Html, Row, serialize_blocks
from ecpc_ui.views.course.guide import NamedBlock, filter_blocks

FIRST, PLAIN = Html("first"), Html("plain")


def test_filter_blocks_does_not_render_hidden_block():
    assert filter_blocks([NamedBlock("two", lambda: 1 / 0)], {"one"}) == []


def test_filter_blocks_removes_empty_columns_and_rows():
    blocks = [
        Row([NamedBlock("one", FIRST), NamedBlock("two", lambda: 1 / 0)], [2, 3]),
        Row([NamedBlock("two", PLAIN)]),
        None,
        PLAIN,
    ]
    row, last = serialize_blocks(filter_blocks(blocks, {"one"}))
    assert (row["widths"], last) == ([2], PLAIN.serialize())
    assert row["children"][0]["children"] == [FIRST.serialize() | {"name": "one"}]
