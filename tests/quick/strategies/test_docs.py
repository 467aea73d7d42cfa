from tests.support.parameter_tables import pages


def test_every_parameter_has_a_description():
    assert [row.name for _, rows in pages() for row in rows if not row.description] == []
