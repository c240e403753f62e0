import pytest

from thermodynamo.files.templates import read_templates


@pytest.fixture
def read(tmp_path):
    """Writes the files, and reads the first."""

    def read(files, overrides=None):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_templates([tmp_path / next(iter(files))], overrides or {})

    return read
