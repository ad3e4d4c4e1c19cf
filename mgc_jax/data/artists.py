"""Parsing artist credits into keys that do not depend on spelling."""

import re
import unicodedata
from functools import cache

_ACT_SEPARATOR = re.compile(r";|\s/\s|[\s(\[](?:featuring|feat|ft)[.\s]")
_MEMBER_SEPARATOR = re.compile(r"[,&/+]|\s(?:and|with|vs|x)\.?\s")
# What rippers and stores write for a compilation or a missing artist. These link no tracks.
_PLACEHOLDER_NAMES = """
    various, various artist, various artists, various composers, various performers, va,
    compilation, compilations, multiple artists, verschiedene, verschiedene interpreten,
    verschiedene künstler, diverse, diverse interpreten, diverse künstler, divers, artistes divers,
    artistes variés, multi-interprètes, interprètes divers, varios, varios artistas,
    artistas varios, varios intérpretes, vv. aa., vari, artisti vari, autori vari, aa. vv.,
    diverse artiesten, verschillende artiesten, blandade artister, diverse artister,
    diverse kunstnere, forskellige kunstnere, eri esittäjiä, useita esittäjiä, różni wykonawcy,
    různí interpreti, rôzni interpreti, különböző előadók, válogatás, çeşitli sanatçılar,
    разные исполнители, различные исполнители, разные артисты, сборник, різні виконавці,
    διάφοροι καλλιτέχνες, אמנים שונים, فنانون متنوعون, berbagai artis, nhiều nghệ sĩ, รวมศิลปิน,
    ヴァリアス・アーティスト, さまざまなアーティスト, オムニバス, 群星, 여러 아티스트,
    unknown, unknown artist, unknown artists, artist unknown, no artist, artist, n/a, unbekannt,
    unbekannter künstler, unbekannter interpret, inconnu, artiste inconnu, interprète inconnu,
    desconocido, artista desconocido, intérprete desconocido, artista desconhecido,
    artista sconosciuto, onbekende artiest, okänd artist, nieznany wykonawca,
    неизвестный исполнитель, 不明なアーティスト, アーティスト情報なし, 未知艺术家, 未知歌手,
    알 수 없는 아티스트, bande originale, bande originale de film, banda sonora,
    banda sonora original, colonna sonora, trilha sonora, filmmusik, саундтрек, サウンドトラック
"""  # noqa: RUF001
_SOUNDTRACK_PATTERN = re.compile(
    r"(original)?(motionpicture|movie|film|tv|television|(video)?game)?soundtracks?|ost"
    r"|original(motionpicture)?score|original(broadway|london)?cast(recording)?"
)


def parse_artist_keys(credit: str) -> set[str]:
    """Return a key for each artist in `credit`.

    "A & B" may be one act or two, and grouping too much is the safer error. So it also has the key
    of A, and that of B if B looks like a full name (unlike "Sons" or "His Orchestra").
    """
    names = []
    for act in _ACT_SEPARATOR.split(_fold_case(credit)):
        if not _is_placeholder(normalize_name(act)):
            first_member, *other_members = map(str.strip, _MEMBER_SEPARATOR.split(act))
            names += [act, first_member, *filter(_is_full_name, other_members)]
    return {key for key in map(normalize_name, names) if not _is_placeholder(key)}


def normalize_name(name: str) -> str:
    """Return a key that ignores case, accents, punctuation and a leading or trailing "the"."""
    name = re.sub(r"^the\s|,\s*the$", "", _fold_case(name).strip()).replace("&", "and")
    return "".join(filter(str.isalnum, name)) or name  # Some names are all punctuation.


def _is_placeholder(key: str) -> bool:
    return not key or key in _get_placeholder_keys() or bool(_SOUNDTRACK_PATTERN.fullmatch(key))


@cache
def _get_placeholder_keys() -> set[str]:
    return set(map(normalize_name, _PLACEHOLDER_NAMES.split(",")))


def _is_full_name(name: str) -> bool:
    return " " in name and not name.startswith(("the ", "his ", "her "))


def _fold_case(text: str) -> str:
    return unicodedata.normalize("NFKD", text).casefold()
