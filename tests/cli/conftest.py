import pytest
from made_logs import TIMED, events
from program import result, write_rows
from s3_servers import seaweedfs
from servers import Cluster


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    return tmp_path_factory.mktemp("shared")


@pytest.fixture(scope="session")
def clicks(shared):
    """A generated log of 20,000 rows, whose label is `clicked`."""
    result("synth", "--rows", 20_000, "--out", shared / "clicks.csv")
    return shared / "clicks.csv"


@pytest.fixture(scope="session")
def tomorrow(shared):
    """3,000 more rows from the same source."""
    result("synth", "--rows", 3_000, "--seed", 1, "--out", shared / "tomorrow.csv")
    return shared / "tomorrow.csv"


@pytest.fixture(scope="session")
def model(shared, clicks):
    """A model of `clicks`. Copy it before changing it."""
    result("train", clicks, "--label", "clicked", "--epochs", 1, "--out", shared / "model")
    return shared / "model"


@pytest.fixture(scope="session")
def log(shared):
    """The rows of `made_logs.events()`."""
    return write_rows(shared / "events.csv", events())


@pytest.fixture(scope="session")
def sasrec(shared, log):
    """A recommender of `log`. Copy it before changing it."""
    result("train", log, *TIMED, "--out", shared / "sasrec")
    return shared / "sasrec"


@pytest.fixture
def cluster():
    with Cluster() as started:
        yield started


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with seaweedfs(tmp_path_factory.mktemp("weed")) as served:
        yield served
