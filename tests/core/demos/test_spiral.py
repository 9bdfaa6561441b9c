from ecpc_core.demos import spiral


def test_cell_centers_map_to_their_own_index():
    assert [spiral.find_cell_index(point, 7) for point in spiral.build_grid(7)] == list(range(49))


def test_upper_corner_maps_to_the_last_cell():
    assert spiral.find_cell_index(tuple(spiral.EXTENT), 7) == 48
