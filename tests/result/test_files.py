"""Writing a report never costs the earlier one."""

import os
import stat
import sys

import pytest

from tests.result.cases import CASES

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX files")


@pytest.mark.parametrize("form", ["to_json", "to_markdown", "to_html"])
def test_a_write_that_fails_halfway_leaves_the_earlier_report(form, tmp_path):
    import resource

    write, path = getattr(CASES["one_model"](), form), tmp_path / "report"
    earlier = write(path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"too large.*report'"):
            write(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_text(encoding="utf-8") == earlier
    assert list(tmp_path.iterdir()) == [path]


def test_a_report_has_the_permissions_of_any_new_file_or_of_the_one_it_replaces(tmp_path):
    path, ordinary = tmp_path / ("r" * 250), tmp_path / "ordinary"
    ordinary.touch()
    CASES["one_model"]().to_json(path)
    assert path.stat().st_mode == ordinary.stat().st_mode
    path.chmod(0o640)
    CASES["one_model"]().to_json(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


def test_a_link_is_followed(tmp_path):
    (tmp_path / "latest").symlink_to("report")
    for write in (CASES["one_model"]().to_json, CASES["one_model"]().to_markdown):
        assert write(tmp_path / "latest") == (tmp_path / "report").read_text(encoding="utf-8")
        assert (tmp_path / "latest").is_symlink()


def test_a_pipe_is_written_to_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), encoding="utf-8") as reader:
        assert CASES["one_model"]().to_markdown(tmp_path / "pipe") == reader.read()


def test_a_missing_folder_is_named_by_the_users_path(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent/review\.json"):
        CASES["one_model"]().to_json(tmp_path / "absent" / "review.json")
