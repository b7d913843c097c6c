"""Writing a report so that a failure leaves the earlier one whole."""

import errno
import os
import secrets
import shutil
from pathlib import Path

Destination = str | os.PathLike[str] | None


def written(report: str, path: Destination) -> str:
    """`report`, which is also written to `path` in UTF-8, unless that is None."""
    if path is None:
        return report
    given, content = Path(path), report.encode("utf-8")
    if given.exists() and not given.is_file():  # a pipe or a terminal cannot be replaced
        given.write_bytes(content)
        return report
    target = given.resolve()
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(given))
    # Not tempfile's, whose files only their owner can read.
    draft = target.with_name(f".report-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        error.filename = str(given)
        raise
    finally:
        if draft.exists():
            draft.unlink()
    return report
