"""Folds case, accents and other optional marks, in any script and with no knowledge of the language."""

import re
import unicodedata

HAN = "\u3400-\u9fff\U00020000-\U0003ffff"
"""For a character class."""

# Marks that writers may leave out: accents, Hebrew points, Arabic vowels and stretching, Hindi's dot for foreign
# sounds, and invisible joiners and selectors. The vowel signs of Indic scripts and Thai, and the voicing marks of
# kana, make other words, so they stay.
_OPTIONAL = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0610-\u061a\u061c\u0640\u064b-\u065f\u0670"
    "\u06d6-\u06ed\u093c\xad\u200b-\u200f\u2060\ufe00-\ufe0f\ufeff\U000e0100-\U000e01ef]"
)
_SAME = {
    "ٱ": "ا",
    "ى": "ي",
    "ی": "ي",
    "ک": "ك",
    "ة": "ه",
    "ە": "ه",
    "يء": "ي",
    "\u0901": "\u0902",
    "’": "'",
    "ʼ": "'",
    # Unicode doesn't take these apart.
    "ı": "i",
    "ø": "o",
    "ł": "l",
    "đ": "d",
    "ð": "d",
    "ħ": "h",
    "æ": "ae",
    "œ": "oe",
    "þ": "th",
}
_OTHER_DIGIT = re.compile(r"[^\D0-9]")


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    # The trade mark sign would become two more letters of its word.
    text = _OPTIONAL.sub("", unicodedata.normalize("NFKD", text.replace("™", " ")).casefold())
    for letter, same in _SAME.items():
        text = text.replace(letter, same)
    return unicodedata.normalize("NFC", _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text))
