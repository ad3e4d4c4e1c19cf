"""The class of `gs://` paths, on which a failed request is never mistaken for a missing object.

Import it only for such a path, as it loads fsspec.
"""

import errno
import io
import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any, Self

from gcsfs.retry import GenerationMismatchError  # type: ignore[import-untyped]
from upath.implementations.cloud import GCSPath

from mgc_jax.storage.errors import BucketError

# gcsfs logs the traceback of each error that it then raises.
logging.getLogger("gcsfs").addFilter(lambda record: not record.exc_info)


class BucketPath(GCSPath):
    """A bucket path. Its methods, and those of its `fs`, raise `BucketError` if a request fails.

    Write to it with `atomic_write`: an fsspec file commits on closing, even after an error.
    """

    __slots__ = ()

    def __new__(cls, *_args: Any, **_options: Any) -> Self:
        return object.__new__(cls)  # `UPath` would substitute the class registered for `gs`.

    @classmethod
    def _fs_factory(cls, urlpath: str, protocol: str, storage_options: Mapping[str, Any]) -> Any:
        options = {**storage_options, "use_listings_cache": False}  # Other processes also write.
        with _translate_errors(urlpath):
            return _StrictFileSystem(super()._fs_factory(urlpath, protocol, options))

    def unlink(self, missing_ok: bool = False) -> None:
        """Remove the object. `UPath.unlink` would treat a name like `a[1]` as a pattern."""
        try:
            self.fs.rm_file(self.path)
        except FileNotFoundError:
            if not missing_ok:
                raise


class _StrictFileSystem:
    """Wraps a gcsfs file system, whose `isfile` and `isdir` return `False` after an error."""

    def __init__(self, file_system: Any):
        self._file_system = file_system

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._file_system, name)

        def call_method(path: str, *args: Any, **options: Any) -> Any:
            with _translate_errors(args[0] if name == "put_file" else path):
                return attribute(path, *args, **options)

        return call_method if callable(attribute) else attribute

    def exists(self, path: str) -> bool:
        return self._get_type(path) is not None

    def isfile(self, path: str) -> bool:
        return self._get_type(path) == "file"

    def isdir(self, path: str) -> bool:
        return self._get_type(path) == "directory"

    def open(self, path: str, mode: str = "rb", **text_options: Any) -> IO[Any]:
        """Return the object's content in memory, so that reading it makes no further request."""
        if mode not in ("r", "rt", "rb"):
            raise io.UnsupportedOperation(f"gs://{path} cannot be opened with mode={mode!r}.")
        file = io.BytesIO(self.cat_file(path))
        return file if mode == "rb" else io.TextIOWrapper(file, **text_options)

    def _get_type(self, path: str) -> str | None:
        try:
            return self.info(path)["type"]
        except FileNotFoundError:
            return None


@contextmanager
def _translate_errors(path: str) -> Iterator[None]:
    """Raise `FileNotFoundError` or `FileExistsError` for status 404 or 412, else `BucketError`."""
    uri = f"gs://{path.removeprefix('gs://')}"
    try:
        yield
    except FileNotFoundError as error:
        raise OSError(errno.ENOENT, os.strerror(errno.ENOENT), error.filename or uri) from error
    except (FileExistsError, GenerationMismatchError) as error:
        raise OSError(errno.EEXIST, os.strerror(errno.EEXIST), uri) from error
    except Exception as error:  # HTTP, credential and network errors have no common base class.
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise  # The local disk is full.
        raise BucketError.from_cause(uri, error) from error
