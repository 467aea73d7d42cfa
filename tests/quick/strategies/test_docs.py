import pytest

from tests.support.parameter_tables import pages, with_table


@pytest.mark.parametrize(("page", "rows"), list(pages()), ids=lambda v: getattr(v, "name", ""))
def test_the_page_lists_the_parameters_of_the_code(page, rows):
    text = page.read_text()
    assert text == with_table(text, rows), "run: python -m tests.support.parameter_tables"
    assert all(row.description for row in rows)
