"""Words of the language itself, which say nothing of who wrote them."""

import re
from collections.abc import Collection, Mapping

# English is always looked up. Another dictionary takes a second to open, so it needs a sign.
_SIGNS = {
    "bg": "това съм като",
    "ca": "amb això meu",
    "cs": "jsem není který",
    "da": "ikke jeg og",
    "de": "ich und nicht ist meine bitte",
    "el": "και το δεν",
    "es": "que los una por mi está",
    "fi": "että minun olen",
    "fr": "les je pas est une mon",
    "hi": "है के में",
    "hu": "nem az egy",
    "id": "yang tidak saya",
    "it": "che il della sono",
    "nb": "ikke jeg og",
    "nl": "het een niet ik mijn",
    "pl": "nie się jest",
    "pt": "não uma meu minha",
    "ro": "și este pentru",
    "ru": "не что это мой",
    "sv": "och inte jag",
    "tr": "bir bu için",
    "uk": "що це мій",
    "ar": "في من على",
}
# Punctuation, emoji, a small number, a lone character, or a syllable of Thai and its neighbours.
_NO_NAME = re.compile(r"[\W_]+|[0-9]{1,3}|.|[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]{1,4}")
_CLITIC = re.compile(r"^(?:[cdjlmnst]|qu)'|n't$|'(?:s|m|d|re|ve|ll)$")


def common_among(words: Collection[str], corpus: Collection[str]) -> set[str]:
    """Those of `words` that a dictionary of the `corpus`'s languages has, and not as a name."""
    common = set(filter(_NO_NAME.fullmatch, words))
    signed = [name for name, signs in _SIGNS.items() if any(s in corpus for s in signs.split())]
    for language in ["en", *signed]:
        if rest := set(words) - common:
            from simplemma.strategies.dictionaries import DefaultDictionaryFactory

            lemmas = DefaultDictionaryFactory(cache_max_size=0).get_dictionary(language)
            common |= {word for word in rest if _is_ordinary(word, lemmas, language)}
    return common


def _is_ordinary(word: str, lemmas: Mapping[str, str], language: str) -> bool:
    word = _CLITIC.sub("", word)
    capital = word.capitalize()
    if language != "de":
        return word in lemmas and (capital not in lemmas or len(word) <= 2)
    # Every German noun has a capital. Names are those without a plural.
    plurals = (capital, capital + "e", capital + "en", capital + "n")
    is_noun = capital in lemmas and any(lemmas.get(form, form) != form for form in plurals)
    return word in lemmas or is_noun
