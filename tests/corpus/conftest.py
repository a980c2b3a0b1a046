import gzip

import pytest

from cotopic.corpus import read_corpus


@pytest.fixture
def write(tmp_path):
    """`write("a.csv.gz", text)` saves a file, gzipped if its name says so."""

    def write(name, content):
        path, raw = tmp_path / name, content.encode() if isinstance(content, str) else content
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(raw) if name.endswith(".gz") else raw)
        return path

    return write


@pytest.fixture
def read_file(write):
    return lambda name, content, **options: read_corpus(write(name, content), **{"min_count": 0} | options)
