"""An `--encoder NAME`: a KerasHub backbone that reads the words in place of the LSTM."""
