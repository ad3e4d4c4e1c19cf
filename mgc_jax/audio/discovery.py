"""Finding the audio files under a directory."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from mgc_jax.errors import UserError
from mgc_jax.storage.paths import PathLike

AUDIO_SUFFIX_PATTERN = re.compile(
    r"\.(3g[ap2]|3gpp|aa[3c]|ac[34]|adts?|afc|aif[cf]?|alac|amr|ape|asf|au|avi|awb|bwf|caf|dff|dsf"
    r"|dts(hd)?|ea?c3|f4[av]|flac|flv|gsm|ircam|m[12]a|m2?ts|m4[abrv]|mk[av]|mlp|mov|mp[1234acg+]"
    r"|mpeg|mpga|mxf|nist|og[agvx]|om[ag]|opus|qoa|ra|rf64|rm(vb)?|shn|snd|sph|spx|tak|thd|tta|vob"
    r"|voc|vqf|w64|wave?|web[am]|wm[av]|wv)",
    re.IGNORECASE,
)
# The recycle bins, snapshots and indexes of operating systems and NAS devices.
_SYSTEM_DIRECTORY_PATTERN = re.compile(
    r"__MACOSX|lost\+found|System Volume Information|RECYCLE[DR]|Network Trash Folder|trashbox"
    r"|Temporary Items|(?i:[#@$~_](recycle(\.bin)?|(recently-)?snapshots?)|recycle[ _]bin"
    r"|@(eaDir|tmp|sharebin|sharesnap|Transcode|SynologyDrive\w*|GMT-[\d.-]+))"
)


def find_audio_files(directory: Path, _ancestors: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yield the audio files at any depth, sorted by name, following symlinks except in cycles.

    Entries that may hide audio are yielded too, so that they get reported: a directory that cannot
    be listed, and a broken symlink with no suffix, which may point to an unmounted drive.
    """
    real_path = directory.resolve()
    if real_path in _ancestors:
        return
    try:
        entries = sorted(directory.iterdir())
    except OSError:
        yield directory
        return
    for path in entries:
        if path.name.startswith(".") or _SYSTEM_DIRECTORY_PATTERN.fullmatch(path.name):
            continue
        if os.path.isdir(path):  # Unlike `Path`'s methods, `os.path` ignores permission errors.
            yield from find_audio_files(path, _ancestors | {real_path})
        elif AUDIO_SUFFIX_PATTERN.fullmatch(path.suffix) or _is_broken_directory_link(path):
            yield path


def expand_paths(paths: Iterable[PathLike]) -> list[str]:
    """Replace each directory in `paths` with its audio files. A file may have any suffix."""
    files = []
    for path in (Path(os.path.expanduser(path)) for path in paths):
        path_files = list(map(str, find_audio_files(path) if os.path.isdir(path) else [path]))
        if not path_files:
            raise UserError(f"{path} holds no audio files.")
        files += path_files
    return files


def _is_broken_directory_link(path: Path) -> bool:
    return not path.suffix and not os.path.exists(path)
