import pytest

from s3_server import s3_server


@pytest.fixture(scope="session")
def _running_server():
    with s3_server() as server:
        yield server


@pytest.fixture
def server(_running_server, machine):
    with _running_server.as_the_only_cloud():
        yield _running_server


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A function that moves the test to the named machine, which has a cache of its own."""

    def move_to(name):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "machines" / name))

    move_to("first")
    return move_to


@pytest.fixture(params=["folder", "bucket"])
def server_or_none(request):
    return request.getfixturevalue("server") if request.param == "bucket" else None
