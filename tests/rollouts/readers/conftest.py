import pytest
from reading import read_file, write


@pytest.fixture
def read(tmp_path):
    return lambda *rows, name="run.json", tools=None: read_file(
        write(tmp_path / name, *rows), tools
    )


@pytest.fixture
def one(read):
    def only(row, **options):
        found = read(row, **options)
        assert found.bad_rows == []
        [run] = found.trajectories
        return run

    return only
