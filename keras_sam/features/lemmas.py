"""English lemmas for the TextSAM paper's cleaning. A model freezes those that it can use."""

from collections.abc import Container, Mapping


def english_lemmas() -> Mapping[str, str]:
    from simplemma.strategies.dictionaries import DefaultDictionaryFactory

    pairs = DefaultDictionaryFactory().get_dictionary("en").items()
    return {form: lemma for form, lemma in pairs if form != lemma and (form + lemma).islower()}


def lemma_table(lemmas: Mapping[str, str], vocabulary: Container[str]) -> dict[str, str]:
    """Every form of the vocabulary's words, whether or not the training text had it."""
    return {form: lemma for form, lemma in lemmas.items() if lemma in vocabulary}
