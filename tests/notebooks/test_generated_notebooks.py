"""The code samples and downloadable notebooks generated from notebooks/."""

import ast
import io
from contextlib import redirect_stdout

import nbformat
import pytest

from ecpc_ui.site import LESSONS
from ecpc_ui.views.course.notebooks import build_notebook, extract_page_code

UNSOLVED = 'raise NotImplementedError("Write your answer here.")'


pytestmark = pytest.mark.filterwarnings("error")


def read_code_cells(page, solved):
    document = nbformat.reads(build_notebook(page, solved).decode(), as_version=4)
    nbformat.validate(document)
    return [cell.source for cell in document.cells if cell.cell_type == "code"]


def find_exercises(cells):
    return [index for index, source in enumerate(cells) if UNSOLVED in source]


@pytest.fixture(scope="module", params=LESSONS, ids=lambda page: page.path)
def page(request):
    return request.param


@pytest.fixture(scope="module")
def unsolved(page):
    return read_code_cells(page, False)


@pytest.fixture(scope="module")
def solved(page):
    return read_code_cells(page, True)


@pytest.fixture(scope="module")
def sample_run(page):
    """The globals and standard output of the page's code sample."""
    namespace = {}
    with redirect_stdout(io.StringIO()) as output:
        exec(extract_page_code(page), namespace)
    return namespace, output.getvalue()


def test_notebook_ends_with_two_exercises_and_their_checks(unsolved, solved):
    first, second = find_exercises(unsolved)
    assert len(unsolved) == len(solved) == second + 2 == first + 4


def test_both_notebooks_start_with_code_sample(page, unsolved, solved):
    first, _ = find_exercises(unsolved)
    assert solved[:first] == unsolved[:first]
    assert ast.dump(ast.parse(extract_page_code(page))) == ast.dump(ast.parse("\n".join(solved[:first])))


def test_solution_markers_are_removed(unsolved, solved):
    assert "SOLUTION" not in "".join(unsolved + solved)


def test_code_sample_compares_numpy_with_library(page):
    assert all(word in extract_page_code(page) for word in ("numpy", "ecpc_core", "assert"))


def test_code_sample_runs_and_prints(sample_run):
    assert sample_run[1]


def test_exercise_checks_accept_only_solutions(unsolved, solved, sample_run):
    namespace = dict(sample_run[0])
    for index in find_exercises(unsolved):
        with pytest.raises(NotImplementedError):
            exec(f"{unsolved[index]}\n{unsolved[index + 1]}", dict(namespace))
        with pytest.raises((AssertionError, TypeError, ValueError, AttributeError, IndexError)):
            exec(f"{unsolved[index].replace(UNSOLVED, 'return 0')}\n{unsolved[index + 1]}", dict(namespace))
        exec(f"{solved[index]}\n{solved[index + 1]}", namespace)
