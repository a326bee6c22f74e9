"""The names of what a network gives, whichever library runs it."""

PROBABILITIES = "probabilities"  # the model's own output
EMBEDDING = "embedding"
NUMBERS = "numeric"  # the scaled inputs, handed on as they came
LOGITS = "logits"  # what went into the last softmax or sigmoid, where that is known
WORD_ATTENTION = "word_attention"  # (batch, sentences, words)
SENTENCE_ATTENTION = "sentence_attention"  # (batch, sentences)
INTERACTION = "interaction"  # (batch, sentences, sentences)

# What a classifier adds to its answers.
NOVELTY, ACCEPTED = "novelty", "accepted"

EMBEDDING_LAYER = "document_embedding"
