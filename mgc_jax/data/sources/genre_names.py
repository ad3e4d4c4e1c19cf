"""Parsing a genre field, and recognizing the names of common genres."""

import re

from mgc_jax.data.artists import normalize_name

_VALUE_SEPARATOR = re.compile(r"(?<!&amp);|\\\\|\x00|\|")  # Not a slash: "Old-Time / Historic".
# A comma separates genres too, except within a phrase such as "Folk, World, & Country".
_GENRE_PATTERN = re.compile(
    r"\s*(?:folk,\s*world,?|[^,]+,[^,]+,)\s*(?:&|&amp;|and)\s[^,]+|[^,]+", re.IGNORECASE
)
_LIST_PATTERN = re.compile(r"""\[\s*(?:(['"])(.*?)\1.*)?\]""")  # As pandas writes a list.
_PLACEHOLDER_PATTERN = re.compile(
    r"|[-?]+|unknown(genre)?|(no)?genre|null|nan?|undefined|unbekannt(esgenre)?"
    r"|(genre)?inconnu|(genero)?(desconocido|desconhecido)|(genere)?sconosciuto|onbekend"
)
_KNOWN_GENRE_PATTERN = re.compile(
    r"rock|[jk]?pop|jazz|(heavy)?metal|punk|funk|folk|blues|techno|trance|(hip|trip)hop|hardcore"
    r"|(deep|tech|acid|electro)?house|(dub|2|two)step|(neo)?(soul|classical)|soundtracks?"
    r"|acapella|acoustic|afro|alternative|ambient|americana|anime|arabesk|avantgarde|axe|bachata"
    r"|ballads?|baroque|bebop|bhangra|bigband|bluegrass|bolero|bollywood|boogie|bossa(nova)?|breaks"
    r"|cajun|calypso|carnatic|celtic|chacha(cha)?|chamber|chanson|childrens|chill(out)?|chiptune"
    r"|choral|christian|christmas|clasica|classica?|classique|country|cumbia|dance(hall)?|disco"
    r"|dixieland|dnb|doom|doowop|downtempo|drill|drone|drum(and|n)bass|dub|easylistening|ebm|edm"
    r"|electro(nica?|nique)?|elektro(nik)?|emo|enka|eurodance|experimental|fado|flamenco|folklore"
    r"|forro|foxtrot|fusion|gabber|garage|ghazal|gospel|goth(ic)?|grime|grunge|hardstyle|highlife"
    r"|hindustani|idm|indie|industrial|instrumental|international|jive|jungle|kizomba|klassik"
    r"|klezmer|latino?|lofi|lounge|mambo|mariachi|merengue|minimal|motown|mpb|musicals?|newage"
    r"|oldies|oldtime(historic)?|opera|orchestral|ost|pagode|phonk|polka|prog(ressive)?|psychedelic"
    r"|qawwali|quickstep|ragtime|r(and|n)?b|rap|reggae(ton)?|renaissance|rock(and|n)roll"
    r"|rocksteady|romantic|rumba|salsa|samba|schlager|score|sertanejo|shoegaze|(singer)?songwriter"
    r"|ska|soca|spoken(word)?|swing|tango|thrash|trap|variete|volksmusik|waltz|world|zouk|zydeco"
    r"|amapiano|рок|поп|джаз|блюз|рэп|классика|шансон|演歌|摇滚|流行|爵士|古典|民谣"
)
_SUBGENRE_PATTERN = re.compile(
    r"\w+(rock|pop|jazz|metal|punk|funk|folk|blues|techno|trance|hop|core|wave|beats?|billy)"
)
_WORD_PATTERN = re.compile(r"[^\W\d_]+(?:&[^\W\d_]+)?")


def parse_genre(field: str) -> str:
    """Return the first genre of a tag or a cell that is not a placeholder, or an empty string."""
    if match := _LIST_PATTERN.fullmatch(field):
        field = match[2] or ""
    values = _VALUE_SEPARATOR.split(field)
    genres = (genre.strip() for value in values for genre in _GENRE_PATTERN.findall(value))
    return next((genre for genre in genres if not _is_placeholder(genre)), "")


def is_known_genre(name: str) -> bool:
    """Return whether the whole of `name` is a common genre, however it is punctuated."""
    return bool(_KNOWN_GENRE_PATTERN.fullmatch(normalize_name(name)))


def resembles_genre(name: str) -> bool:
    """This also accepts `Melodic Death Metal`, `Rock alternatif` and `03_hip_hop`."""
    words = _WORD_PATTERN.findall(name)
    candidates = [name, "".join(words), *(words if len(words) <= 2 else words[-1:])]
    is_subgenre = _SUBGENRE_PATTERN.fullmatch(normalize_name(name))
    return bool(is_subgenre) or any(map(is_known_genre, candidates))


def _is_placeholder(genre: str) -> bool:
    return bool(_PLACEHOLDER_PATTERN.fullmatch(normalize_name(genre)))
