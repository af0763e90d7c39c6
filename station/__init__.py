"""What runs on the line: decoding, the model runtime and verdicts. It imports neither Django nor torch."""
